package status

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
)

const mostWords = 10

// A query picks the services of a report. Searching here keeps the page small however many there are.
type query struct {
	words         []string
	keep          func(*controller.ServiceStatus) bool
	weight        func(*controller.ServiceStatus) float64 // the heaviest comes first
	offset, limit int
	trend         bool
}

func parseQuery(values url.Values) (query, error) {
	q := query{words: strings.Fields(strings.ToLower(values.Get("q"))), trend: values.Has("trend")}
	if len(q.words) > mostWords {
		return q, fmt.Errorf("q: use at most %d words", mostWords)
	}
	switch only := values.Get("only"); only {
	case "":
		q.keep = func(*controller.ServiceStatus) bool { return true }
	case "problems":
		q.keep = func(s *controller.ServiceStatus) bool { return len(s.Problems) > 0 }
	case "paused":
		q.keep = func(s *controller.ServiceStatus) bool { return s.Pause != nil }
	default:
		return q, fmt.Errorf("only: %q is not problems or paused", only)
	}
	switch sort := values.Get("sort"); sort {
	case "", "problems":
		q.weight = urgency
	case "backlog":
		q.weight = func(s *controller.ServiceStatus) float64 { return orLast(s.Reading.MessageCount) }
	case "wait":
		q.weight = func(s *controller.ServiceStatus) float64 { return orLast(s.Decision.ExpectedWait) }
	case "tasks":
		q.weight = func(s *controller.ServiceStatus) float64 { return float64(s.Reading.Desired) }
	default:
		return q, fmt.Errorf("sort: %q is not problems, backlog, wait or tasks", sort)
	}
	var err error
	if q.offset, err = wholeNumber(values, "offset", 0); err == nil {
		q.limit, err = wholeNumber(values, "limit", math.MaxInt)
	}
	return q, err
}

func wholeNumber(values url.Values, name string, absent int) (int, error) {
	if !values.Has(name) {
		return absent, nil
	}
	n, err := strconv.Atoi(values.Get(name))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s: %q is not a whole number", name, values.Get(name))
	}
	return n, nil
}

func orLast(v policy.Value) float64 {
	if !v.Known {
		return -1
	}
	return v.N
}

// urgency puts a service's own problems ahead of those that it shares with many, and both ahead of a pause.
func urgency(s *controller.ServiceStatus) float64 {
	switch {
	case slices.ContainsFunc(s.Problems, func(p controller.Problem) bool { return !p.Shared }):
		return 3
	case len(s.Problems) > 0:
		return 2
	case s.Pause != nil:
		return 1
	}
	return 0
}

func (q query) find(services []controller.ServiceStatus) []*controller.ServiceStatus {
	found := make([]*controller.ServiceStatus, 0, len(services))
	for i := range services {
		s := &services[i]
		if q.keep(s) && !slices.ContainsFunc(q.words, func(word string) bool { return !mentions(s, word) }) {
			found = append(found, s)
		}
	}
	slices.SortStableFunc(found, func(a, b *controller.ServiceStatus) int { return cmp.Compare(q.weight(b), q.weight(a)) })
	return found
}

// mentions looks for a word within the ID, or as the whole name of a limit, a kind of problem or a source.
func mentions(s *controller.ServiceStatus, word string) bool {
	return strings.Contains(strings.ToLower(s.ID), word) || word == string(s.Decision.Limit) ||
		slices.ContainsFunc(s.Problems, func(p controller.Problem) bool { return word == string(p.Kind) }) ||
		slices.ContainsFunc(s.Feeds, func(name string) bool { return strings.EqualFold(name, word) })
}

func (q query) missesTier(t Tier) bool {
	return slices.ContainsFunc(q.words, func(word string) bool {
		return !strings.Contains(strings.ToLower(t.Name), word) && !slices.ContainsFunc(t.Problems, func(p Problem) bool { return word == p.Kind })
	})
}

func (q query) page(found []*controller.ServiceStatus) []*controller.ServiceStatus {
	found = found[min(q.offset, len(found)):]
	return found[:min(q.limit, len(found))]
}
