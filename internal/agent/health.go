package agent

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// ServeHTTP is the health endpoint. It passes on the application's status, and none of its reply.
func (a *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if a.failing.Load() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	status := http.StatusOK
	if a.AppHealthURL != "" {
		err := within(r.Context(), 10*time.Second, func(ctx context.Context) error {
			return send(ctx, a.direct, http.MethodGet, a.AppHealthURL, nil, func(reply *http.Response) error {
				status = reply.StatusCode
				return nil
			})
		})
		if answer, ok := errors.AsType[statusError](err); ok {
			status = int(answer)
		} else if err != nil {
			status = http.StatusServiceUnavailable
		}
	}
	http.Error(w, http.StatusText(status), status)
}
