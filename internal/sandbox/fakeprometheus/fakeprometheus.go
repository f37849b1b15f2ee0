// Package fakeprometheus simulates Prometheus's instant queries. It knows no PromQL: each query's result is given.
package fakeprometheus

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Result is what a query finds.
type Result struct {
	Values   []float64 // one for each series
	Name     string    // of the series, if the query keeps it
	Age      time.Duration
	Warnings []string
}

// A Server is an http.Handler. Its fields are set before it serves.
type Server struct {
	Username, Password string
	Old                bool // before 2.43, which added lookback_delta

	results sync.Map // query to Result
}

// Set gives a query its result. Any other query finds no series.
func (s *Server) Set(query string, r Result) { s.results.Store(query, r) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); user != s.Username || password != s.Password {
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
		return
	} else if r.URL.Path != "/api/v1/query" {
		http.NotFound(w, r)
		return
	}
	query, stamps := strings.CutPrefix(r.FormValue("query"), "timestamp(")
	if stamps {
		query = strings.TrimSuffix(query, ")")
	}
	stored, _ := s.results.Load(query)
	result, _ := stored.(Result)
	lookback, err := strconv.ParseFloat(r.FormValue("lookback_delta"), 64)
	if err != nil || s.Old {
		lookback = 300
	}
	if result.Age.Seconds() > lookback {
		result.Values = nil
	}
	now, series := float64(time.Now().UnixMilli())/1000, []string{}
	for i, value := range result.Values {
		labels := fmt.Sprintf(`"instance":"%d"`, i)
		if stamps {
			value = now - result.Age.Seconds()
		} else if result.Name != "" {
			labels += fmt.Sprintf(`,"__name__":%q`, result.Name)
		}
		series = append(series, fmt.Sprintf(`{"metric":{%s},"value":[%.3f,"%v"]}`, labels, now, value))
	}
	warnings, _ := json.Marshal(result.Warnings) // strings cannot fail
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[%s]},"warnings":%s}`, strings.Join(series, ","), warnings)
}
