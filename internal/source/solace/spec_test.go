package solace_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

// A spec is the part of Solace's OpenAPI document that is checked.
type spec struct {
	BasePath    string
	Parameters  map[string]struct{ Name string }
	Definitions map[string]*jsonschema.Schema
	Paths       map[string]struct{ Get operation }
}

type operation struct {
	Parameters []struct {
		Ref string `json:"$ref"`
	}
	Responses map[string]struct{ Schema jsonschema.Schema }
}

func (s *spec) follow(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema != nil && schema.Items != nil {
		schema = schema.Items
	}
	if schema != nil && schema.Ref != "" {
		return s.Definitions[strings.TrimPrefix(schema.Ref, "#/definitions/")]
	}
	return schema
}

func (s *spec) check(t *testing.T, r *http.Request, reply *httptest.ResponseRecorder) {
	var op *operation
	for path, item := range s.Paths {
		if regexp.MustCompile("^" + s.BasePath + regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "[^/,]+") + "$").MatchString(r.URL.EscapedPath()) {
			op = &item.Get
		}
	}
	if op == nil || r.Method != http.MethodGet {
		t.Errorf("the specification has no %s %s", r.Method, r.URL)
		return
	}
	query := r.URL.Query()
	schema := op.Responses["200"].Schema
	for field := range strings.SplitSeq(query.Get("select"), ",") {
		at := s.follow(s.follow(&schema).Properties["data"])
		if collection, inner, nested := strings.Cut(field, "."); nested {
			at, field = s.follow(s.follow(s.follow(&schema).Properties["collections"]).Properties[collection]), inner
		}
		if at == nil || at.Properties[field] == nil {
			t.Errorf("%s selects %s, which the specification lacks", r.URL.Path, field)
		}
	}
	for _, p := range op.Parameters {
		query.Del(s.Parameters[strings.TrimPrefix(p.Ref, "#/parameters/")].Name)
	}
	if len(query) > 0 {
		t.Errorf("%s has unknown parameters: %v", r.URL.Path, query)
	}

	if reply.Code != http.StatusOK {
		schema = op.Responses["default"].Schema
	}
	schema.Definitions = s.Definitions
	var body any
	resolved, err := schema.Resolve(nil)
	if err = errors.Join(err, json.Unmarshal(reply.Body.Bytes(), &body)); err == nil {
		err = resolved.Validate(body)
	}
	if err != nil {
		t.Errorf("the reply to %s: %v", r.URL, err)
	}
}

func TestRequestsAndTheFakesRepliesFitTheSpecification(t *testing.T) {
	data, err := os.ReadFile("../../../../shared/reference/semp-v2-monitor.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("Solace's specification is not beside the repository")
	}
	var s spec
	if err = errors.Join(err, json.Unmarshal(data, &s)); err != nil {
		t.Fatal(err)
	}
	for _, definition := range s.Definitions {
		definition.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}} // so that the fake cannot invent a field
	}
	broker, names := filled(120)
	checked, turn := map[int]int{}, make(chan struct{}, 1)
	source := open(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn <- struct{}{}
		defer func() { <-turn }()
		reply := httptest.NewRecorder()
		broker.ServeHTTP(reply, r)
		s.check(t, r, reply)
		checked[reply.Code]++
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	for _, change := range []func(*fakesemp.Conditions){
		func(*fakesemp.Conditions) {},
		func(c *fakesemp.Conditions) { c.Totals, c.Replicating, c.Old = true, true, true },
		func(c *fakesemp.Conditions) { c.SpoolDown = true },
		func(c *fakesemp.Conditions) { c.State = "standby" },
		func(c *fakesemp.Conditions) { c.Password = "other" },
	} {
		broker.Change(change)
		for _, watched := range [][]string{names, {names[110]}, {"missing"}} {
			_, _ = read(source, watched...) // some of these are meant to fail
		}
	}
	if checked[200] == 0 || checked[400] == 0 || checked[401] == 0 {
		t.Errorf("replies checked, by status: %v", checked)
	}
}
