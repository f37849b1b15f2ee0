package fakesemp

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// An object's attributes are chosen by name, so here they are a map.
type object map[string]json.RawMessage

func value[T int | bool | string | object](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

type reply[T object | []object] struct {
	Data        T    `json:"data,omitzero"`
	Collections T    `json:"collections,omitzero"`
	Links       T    `json:"links,omitzero"`
	Meta        meta `json:"meta"`
}

type meta struct {
	Count   int      `json:"count,omitempty"`
	Error   *refusal `json:"error,omitempty"`
	Paging  *paging  `json:"paging,omitempty"`
	Request struct {
		Method string `json:"method"`
		URI    string `json:"uri"`
	} `json:"request"`
	ResponseCode int `json:"responseCode"`
}

type paging struct {
	Cursor string `json:"cursorQuery"`
	Next   string `json:"nextPageUri"`
}

type refusal struct {
	Code        int    `json:"code"`
	Status      string `json:"status"`
	Description string `json:"description"`
}

// ownAddress is how the broker knows itself. Clients seldom reach it there.
const ownAddress = "http://127.0.0.1:1"

func send[T object | []object](w http.ResponseWriter, r *http.Request, out reply[T]) {
	out.Meta.Request.Method, out.Meta.Request.URI, out.Meta.ResponseCode = r.Method, ownAddress+r.RequestURI, http.StatusOK
	if e := out.Meta.Error; e != nil && e.Code == 72 {
		out.Meta.ResponseCode = http.StatusUnauthorized
	} else if e != nil {
		out.Meta.ResponseCode = http.StatusBadRequest
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(out.Meta.ResponseCode)
	_ = json.NewEncoder(w).Encode(out) // fails only if the client has gone
}

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := b.count()
	if c.Hung {
		<-r.Context().Done()
		return
	}
	if c.Proxy != nil && c.Proxy(w, r) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.serve(w, r, c); e != nil {
		send(w, r, reply[object]{Meta: meta{Error: e}})
	}
}

func (b *Broker) serve(w http.ResponseWriter, r *http.Request, c Conditions) *refusal {
	if !b.admit(w, r, c) {
		return &refusal{72, "UNAUTHORIZED", "Authorization failed"}
	}
	rest, ok := strings.CutPrefix(r.URL.EscapedPath(), "/SEMP/v2/monitor/msgVpns/")
	path := strings.Split(rest, "/")
	// An unescaped comma separates the parts of an object's identifier.
	if !ok || len(path) > 3 || len(path) > 1 && path[1] != "queues" || strings.Contains(rest, ",") {
		return &refusal{535, "INVALID_PATH", "No paths found for " + r.URL.Path}
	}
	for i := range path {
		path[i], _ = url.PathUnescape(path[i])
	}
	switch {
	case path[0] != b.vpn:
		return &refusal{6, "NOT_FOUND", "Could not find match for msgVpnName " + path[0]}
	case len(path) == 1:
		return b.serveVPN(w, r, c)
	case c.SpoolDown:
		return &refusal{412, "MESSAGE_SPOOL_DATA_NOT_AVAILABLE", "message spool data not available"}
	}
	fields, e := selected(r, c, append(slices.Collect(maps.Keys(b.attributes("", &Queue{}, c))), "msgs.count"))
	switch {
	case e != nil:
		return e
	case len(path) == 2:
		b.servePage(w, r, c, fields)
	case b.queues[path[2]] == nil:
		return &refusal{6, "NOT_FOUND", "Could not find match for queueName " + path[2]}
	default:
		data, collections := b.row(path[2], c, fields)
		send(w, r, reply[object]{Data: data, Collections: collections, Links: object{}})
	}
	return nil
}

// admit opens a session for each basic login that brings no cookie.
func (b *Broker) admit(w http.ResponseWriter, r *http.Request, c Conditions) bool {
	if c.Token != "" && r.Header.Get("Authorization") == "Bearer "+c.Token {
		return true
	}
	if cookie, err := r.Cookie("Session"); err == nil {
		return b.sessions[cookie.Value] == c.Password
	}
	if user, password, _ := r.BasicAuth(); user != Username || password != c.Password {
		return false
	}
	id := strconv.Itoa(len(b.sessions))
	b.sessions[id] = c.Password
	http.SetCookie(w, &http.Cookie{Name: "Session", Value: id, Path: "/"})
	return true
}

// selected splits select at its commas before it unescapes, as the broker does.
func selected(r *http.Request, c Conditions, known []string) ([]string, *refusal) {
	fields := known
	for parameter := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if list, ok := strings.CutPrefix(parameter, "select="); ok {
			fields = strings.Split(list, ",")
		}
	}
	for _, field := range fields {
		if !slices.Contains(known, field) {
			return nil, &refusal{11, "INVALID_PARAMETER", "Problem with select: " + field + " is not an attribute"}
		}
	}
	return slices.DeleteFunc(fields, func(field string) bool { return slices.Contains(c.Omit, field) }), nil
}

func (o object) only(fields []string) object {
	maps.DeleteFunc(o, func(name string, _ json.RawMessage) bool { return !slices.Contains(fields, name) })
	return o
}

func (b *Broker) serveVPN(w http.ResponseWriter, r *http.Request, c Conditions) *refusal {
	role := "standby" // also on a VPN that does not replicate
	if c.Replicating && c.State == "up" {
		role = "active"
	}
	data := object{"msgVpnName": value(b.vpn), "state": value(c.State), "replicationEnabled": value(c.Replicating), "replicationRole": value(role)}
	fields, e := selected(r, c, slices.Collect(maps.Keys(data)))
	if e == nil {
		send(w, r, reply[object]{Data: data.only(fields), Collections: object{}, Links: object{}})
	}
	return e
}

func (b *Broker) attributes(name string, q *Queue, c Conditions) object {
	access := "non-exclusive"
	if q.Exclusive {
		access = "exclusive"
	}
	o := object{
		"msgVpnName": value(b.vpn), "queueName": value(name), "accessType": value(access), "egressEnabled": value(!q.EgressOff),
		"spooledMsgCount": value(q.Spooled), "msgSpoolUsage": value(q.SpoolBytes), "averageRxMsgRate": value(q.Rate),
		"txUnackedMsgCount": value(q.Unacked), "maxBindCount": value(cmp.Or(q.MaxBinds, 1000)),
	}
	if !c.Old {
		o["partitionCount"] = value(q.Partitions)
	}
	return o
}

func (b *Broker) row(name string, c Conditions, fields []string) (data, collections object) {
	q, collections := b.queues[name], object{}
	if c.OnRead != nil {
		c.OnRead(name, *q)
	}
	if slices.Contains(fields, "msgs.count") {
		collections["msgs"] = value(object{"count": value(q.Messages)})
	}
	return b.attributes(name, q, c).only(fields), collections
}

func (b *Broker) servePage(w http.ResponseWriter, r *http.Request, c Conditions, fields []string) {
	if !b.sorted {
		slices.Sort(b.names)
		b.sorted = true
	}
	cursor, _ := hex.DecodeString(r.URL.Query().Get("cursor"))
	count, _ := strconv.Atoi(r.URL.Query().Get("count"))
	from, _ := slices.BinarySearch(b.names, string(cursor))
	to := min(len(b.names), from+min(cmp.Or(count, 10), cmp.Or(c.PageLimit, 100)))
	out := reply[[]object]{Data: []object{}, Collections: []object{}, Links: []object{}}
	for _, name := range b.names[from:to] {
		data, collections := b.row(name, c, fields)
		out.Data, out.Collections, out.Links = append(out.Data, data), append(out.Collections, collections), append(out.Links, object{})
	}
	if c.Totals {
		out.Meta.Count = len(b.names)
	}
	if to < len(b.names) {
		next := hex.EncodeToString([]byte(b.names[to]))
		query, _, _ := strings.Cut(r.URL.RawQuery, "&cursor=")
		out.Meta.Paging = &paging{next, ownAddress + r.URL.EscapedPath() + "?" + query + "&cursor=" + next}
	}
	send(w, r, out)
}
