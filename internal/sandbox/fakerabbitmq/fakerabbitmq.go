// Package fakerabbitmq simulates the list of queues in RabbitMQ's management API.
package fakerabbitmq

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Queue is what the broker knows of one queue.
type Queue struct {
	Ready, Unacked, Bytes int
	Published, Delivered  int // ever; each is left out until it is above 0
	Rate, DeliveryRate    float64
	Type, State           string // classic and running if empty
	Arguments             json.RawMessage
	NoCounts              bool // as before its first statistics
}

// A Broker is an http.Handler. Its fields are set before it serves.
type Broker struct {
	Username, Password string
	RatesOff           bool

	mu     sync.Mutex
	vhosts map[string]map[string]Queue
}

// Set creates or replaces a queue, and its virtual host if need be.
func (b *Broker) Set(vhost, name string, q Queue) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.vhosts == nil {
		b.vhosts = map[string]map[string]Queue{}
	}
	if b.vhosts[vhost] == nil {
		b.vhosts[vhost] = map[string]Queue{}
	}
	b.vhosts[vhost][name] = q
}

// Delete removes a queue.
func (b *Broker) Delete(vhost, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.vhosts[vhost], name)
}

// An object's fields are chosen by name, so here they are a map.
type object map[string]json.RawMessage

func value[T int | float64 | string | object | []object](v T) json.RawMessage {
	data, _ := json.Marshal(v) // these types cannot fail
	return data
}

func refusal(status int, kind, reason string) (int, object) {
	return status, object{"error": value(kind), "reason": value(reason)}
}

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, body := b.serve(r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(value(body)) // fails only if the client has gone
}

func (b *Broker) serve(r *http.Request) (int, object) {
	if user, password, _ := r.BasicAuth(); user != b.Username || password != b.Password {
		return refusal(http.StatusUnauthorized, "not_authorized", "Login failed")
	}
	if r.URL.Path == "/api/overview" {
		return http.StatusOK, object{"rates_mode": value(map[bool]string{false: "basic", true: "none"}[b.RatesOff])}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	vhost, ok := strings.CutPrefix(r.URL.Path, "/api/queues/")
	if !ok || b.vhosts[vhost] == nil || strings.Count(r.URL.EscapedPath(), "/") != 3 {
		return refusal(http.StatusNotFound, "Object Not Found", "Not Found")
	}
	return b.page(b.vhosts[vhost], r)
}

func (b *Broker) page(queues map[string]Queue, r *http.Request) (int, object) {
	number, _ := strconv.Atoi(r.FormValue("page"))
	size, _ := strconv.Atoi(cmp.Or(r.FormValue("page_size"), "100"))
	pattern := r.FormValue("name")
	if r.FormValue("use_regex") != "true" {
		pattern = regexp.QuoteMeta(pattern)
	}
	filter, err := regexp.Compile("(?i)" + pattern)
	if number < 1 || size < 1 || size > 500 || err != nil || len(pattern) > 1024 {
		return refusal(http.StatusBadRequest, "invalid_pagination_parameters", "Invalid pagination parameters")
	}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(queues)), func(name string) bool { return !filter.MatchString(name) })
	slices.Sort(names)
	from, items := (number-1)*size, []object{}
	if from > len(names) {
		return refusal(http.StatusBadRequest, "page_out_of_range", "Page out of range")
	}
	for _, name := range names[from:min(from+size, len(names))] {
		items = append(items, b.row(name, queues[name]).only(strings.FieldsFunc(r.FormValue("columns"), func(r rune) bool { return r == ',' })))
	}
	return http.StatusOK, object{
		"items": value(items), "page": value(number), "page_count": value((len(names) + size - 1) / size),
		"filtered_count": value(len(names)), "total_count": value(len(queues)),
	}
}

func (b *Broker) row(name string, q Queue) object {
	row := object{"name": value(name), "type": value(cmp.Or(q.Type, "classic")), "node": value("rabbit@sandbox"), "arguments": value(object{})}
	if q.Arguments != nil {
		row["arguments"] = q.Arguments
	}
	if q.NoCounts {
		return row
	}
	row["state"], row["message_bytes"] = value(cmp.Or(q.State, "running")), value(q.Bytes)
	row["messages_ready"], row["messages_unacknowledged"] = value(q.Ready), value(q.Unacked)
	stats := object{}
	if q.Published > 0 {
		stats["publish"], stats["publish_details"] = value(q.Published), value(object{"rate": value(q.Rate)})
	}
	if q.Delivered > 0 {
		stats["deliver_get"], stats["deliver_get_details"] = value(q.Delivered), value(object{"rate": value(q.DeliveryRate)})
	}
	if len(stats) > 0 && !b.RatesOff {
		row["message_stats"] = value(stats)
	}
	return row
}

// only keeps the columns, which reach into objects with dots. No columns keep everything.
func (o object) only(columns []string) object {
	if len(columns) == 0 {
		return o
	}
	inner := map[string][]string{}
	for _, column := range columns {
		name, rest, _ := strings.Cut(column, ".")
		inner[name] = append(inner[name], rest)
	}
	for name, field := range o {
		var part object
		if inner[name] == nil {
			delete(o, name)
		} else if !slices.Contains(inner[name], "") && json.Unmarshal(field, &part) == nil {
			o[name] = value(part.only(inner[name]))
		}
	}
	return o
}
