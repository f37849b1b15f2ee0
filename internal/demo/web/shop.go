package web

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gorilla/sessions"

	"github.com/spillway/spillway/session"
)

const (
	cookieName = "sid"
	// workTime keeps some requests in flight at any moment.
	workTime = 30 * time.Millisecond
)

// shop is the application: a cart of item numbers in a session. It knows nothing of interruptions.
func shop(store *session.Store) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	mux.HandleFunc("GET /cart", func(w http.ResponseWriter, r *http.Request) {
		s, err := store.Get(r, cookieName)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(s.Values["cart"]) // fails only if the shopper has gone
	})
	mux.HandleFunc("POST /cart/{item}", func(w http.ResponseWriter, r *http.Request) {
		item, err := strconv.Atoi(r.PathValue("item"))
		if err != nil {
			http.Error(w, "no such item", http.StatusNotFound)
			return
		}
		time.Sleep(workTime)
		err = store.Update(r, w, cookieName, func(s *sessions.Session) error {
			cart, _ := s.Values["cart"].([]int)
			s.Values["cart"] = append(slices.Clip(cart), item)
			return nil
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	return mux
}
