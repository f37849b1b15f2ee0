package stack_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spillway/spillway/internal/sandbox"
)

type statement struct {
	Effect           string
	Action, Resource []string
	Condition        map[string]map[string][]string
}

// A grant is one action on one resource pattern of one identity's policy.
type grant struct{ key, action, resource string }

// A judge decides calls as IAM does, and remembers what it refused and which grants were never needed.
type judge struct {
	policies map[string][]statement // by access key

	mu      sync.Mutex
	refused map[grant]bool
	unused  map[grant]bool
}

func newJudge() *judge {
	return &judge{policies: map[string][]statement{}, refused: map[grant]bool{}, unused: map[grant]bool{}}
}

func (j *judge) attach(t *testing.T, key, policy string) {
	var document struct{ Statement []statement }
	if err := json.Unmarshal([]byte(policy), &document); err != nil {
		t.Fatal(err)
	}
	j.policies[key] = document.Statement
	for _, s := range document.Statement {
		for _, action := range s.Action {
			for _, resource := range s.Resource {
				j.unused[grant{key, action, resource}] = true
			}
		}
	}
}

func (j *judge) allow(call *sandbox.Call, resource string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range j.policies[call.AccessKey] {
		if s.Effect != "Allow" || !slices.Contains(s.Action, call.Action) || !s.holds(call) {
			continue
		}
		if i := slices.IndexFunc(s.Resource, func(pattern string) bool { return matches(pattern, resource) }); i >= 0 {
			delete(j.unused, grant{call.AccessKey, call.Action, s.Resource[i]})
			return true
		}
	}
	j.refused[grant{call.AccessKey, call.Action, resource}] = true
	return false
}

// holds knows one condition, and lets no other pass.
func (s statement) holds(call *sandbox.Call) bool {
	keys := s.Condition["ForAllValues:StringEquals"]["aws:TagKeys"]
	return len(s.Condition) == 0 || slices.Contains(keys, call.Request.Form.Get("Tags.member.1.Key")) && !call.Request.Form.Has("Tags.member.2.Key")
}

var wildcards = strings.NewReplacer(`\$\{\*\}`, `\*`, `\$\{\?\}`, `\?`, `\$\{\$\}`, `\$`, `\*`, `.*`, `\?`, `.`)

func matches(pattern, resource string) bool {
	return pattern == "*" || regexp.MustCompile("^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$").MatchString(resource)
}
