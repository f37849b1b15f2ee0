package prometheus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A reply is the envelope of /api/v1/query.
type reply struct {
	Status    string   `json:"status"`
	ErrorType string   `json:"errorType"`
	Error     string   `json:"error"`
	Warnings  []string `json:"warnings"`
	Partial   bool     `json:"isPartial"` // VictoriaMetrics's word for a store that did not answer
	Data      struct {
		Type   string          `json:"resultType"`
		Result json.RawMessage `json:"result"`
	} `json:"data"`
}

type series struct {
	Labels map[string]string `json:"metric"`
	Value  []json.RawMessage `json:"value"` // the time of the query, then the number as text
}

// A result is a query's one number, or the query's own fault.
type result struct {
	value float64
	at    float64 // seconds since 1970, on the server's clock
	named bool    // the series has kept its metric's name
	fault error
}

// evaluate returns an error where the server, and not the query, may be at fault.
func (s *Source) evaluate(ctx context.Context, query string, maxAge time.Duration) (result, error) {
	seconds := func(d time.Duration) []string { return []string{strconv.FormatFloat(d.Seconds(), 'f', -1, 64)} }
	form := url.Values{"query": {query}, "lookback_delta": seconds(maxAge), "timeout": seconds(s.client.Timeout)}
	raw, err := s.client.Get(ctx, "/api/v1/query?"+form.Encode())
	if err != nil {
		return result{}, err
	}
	var r reply
	switch err := json.Unmarshal(raw.Body, &r); {
	case r.Status == "error":
		refusal := fmt.Errorf("HTTP %d, %s", raw.Status, s.client.Quote(r.ErrorType+": "+r.Error))
		if raw.Status == http.StatusBadRequest || raw.Status == http.StatusUnprocessableEntity {
			return result{fault: refusal}, nil
		}
		return result{}, refusal
	case err != nil || raw.Status != http.StatusOK || r.Status != "success":
		return result{}, raw.Unexpected("the Prometheus API")
	}
	return r.result(s.client.Quote), nil
}

var errEmpty = errors.New("the result is empty: no series matches, or none has a sample within maxAge")

func (r *reply) result(quote func(string) string) result {
	if r.Partial {
		return result{fault: errors.New("the result may be incomplete: the server marks it as partial")}
	}
	for _, warning := range r.Warnings {
		// The others are remarks on the query's style. These tell of a store that did not answer.
		if !strings.HasPrefix(warning, "PromQL ") {
			return result{fault: fmt.Errorf("the result may be incomplete: %s", quote(warning))}
		}
	}
	all := make([]series, 1)
	var err error
	switch r.Data.Type {
	case "scalar":
		err = json.Unmarshal(r.Data.Result, &all[0].Value)
	case "vector":
		err = json.Unmarshal(r.Data.Result, &all)
	default:
		return result{fault: fmt.Errorf("the result is a %q, not one number; put a range such as [5m] inside a function such as rate", quote(r.Data.Type))}
	}
	switch {
	case err != nil:
		return result{fault: errNoNumber}
	case len(all) == 0:
		return result{fault: errEmpty}
	case len(all) > 1:
		return result{fault: fmt.Errorf("the result has %d series, not one; narrow the query, or put it inside sum or max", len(all))}
	}
	return all[0].result()
}

var errNoNumber = errors.New("the result holds no number; put a native histogram inside a function such as histogram_count")

func (s series) result() result {
	r := result{named: s.Labels["__name__"] != ""}
	var text string
	if len(s.Value) != 2 || json.Unmarshal(s.Value[0], &r.at) != nil || json.Unmarshal(s.Value[1], &text) != nil {
		return result{fault: errNoNumber}
	}
	if r.value, r.fault = strconv.ParseFloat(text, 64); r.fault != nil {
		return result{fault: errNoNumber}
	}
	return r
}
