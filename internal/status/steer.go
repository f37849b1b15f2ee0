package status

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/spillway/spillway/internal/controller"
)

const (
	largestBody = 16 << 10
	saveWithin  = 10 * time.Second
)

func (s *server) pause(w http.ResponseWriter, r *http.Request) {
	var request PauseRequest
	if !decode(w, r, &request) {
		return
	}
	pause := &controller.Pause{Count: request.Count}
	if request.For != "" {
		length, err := time.ParseDuration(request.For)
		if err != nil || length <= 0 {
			refuse(w, http.StatusBadRequest, "for: %q is not a length of time such as 30m or 2h", request.For)
			return
		}
		pause.Until = time.Now().Add(length)
	}
	s.hold(w, r, request.Service, pause)
}

func (s *server) resume(w http.ResponseWriter, r *http.Request) {
	var request ResumeRequest
	if decode(w, r, &request) {
		s.hold(w, r, request.Service, nil)
	}
}

// decode is strict: a misspelt "for" must not make a pause last for ever.
func decode[Request any](w http.ResponseWriter, r *http.Request, request *Request) bool {
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestBody))
	body.DisallowUnknownFields()
	err := body.Decode(request)
	if err == nil && body.More() {
		err = errors.New("there is more after the first object")
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, "read the request's JSON: %v", err)
	}
	return err == nil
}

func (s *server) hold(w http.ResponseWriter, r *http.Request, id string, pause *controller.Pause) {
	// The pause is in force at once, so it is saved even if the caller hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), saveWithin)
	defer cancel()
	switch err := s.controller.Hold(ctx, id, pause); {
	case errors.Is(err, controller.ErrStandby):
		s.refuseAsStandby(w)
	case errors.Is(err, controller.ErrNoService):
		refuse(w, http.StatusNotFound, "%v", err)
	case err != nil && !errors.Is(err, controller.ErrUnsaved):
		refuse(w, http.StatusBadRequest, "%v", err)
	default:
		service, _ := s.controller.Service(id)
		steered := Steered{Service: serviceView(&service)}
		if err != nil {
			steered.Warning = err.Error()
		} else if s.controller.DryRun {
			steered.Warning = "this is a dry run, so no count is changed"
		}
		answer(w, http.StatusOK, steered)
	}
}
