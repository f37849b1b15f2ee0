package session_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/gorilla/sessions"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/session"
)

func Example() {
	store, err := session.NewStore(newClient(), session.Config{Table: "sessions"})
	if err != nil {
		log.Fatal(err)
	}
	count := func(w http.ResponseWriter, r *http.Request) {
		s, err := store.Get(r, "sid")
		if err != nil {
			http.Error(w, "try again", http.StatusServiceUnavailable)
			return
		}
		visits, _ := s.Values["visits"].(int)
		s.Values["visits"] = visits + 1
		if err := s.Save(r, w); err != nil {
			http.Error(w, "try again", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "visit", visits+1)
	}

	browse(count, count)
	// Output:
	// visit 1
	// visit 2
}

// Update suits a value that two of one user's requests may change at once.
func ExampleStore_Update() {
	store, err := session.NewStore(newClient(), session.Config{Table: "sessions", Types: []any{Cart{}}})
	if err != nil {
		log.Fatal(err)
	}
	addTea := func(w http.ResponseWriter, r *http.Request) {
		var cart Cart
		err := store.Update(r, w, "sid", func(s *sessions.Session) error {
			cart, _ = s.Values["cart"].(Cart)
			cart.Items = append(cart.Items, "tea")
			s.Values["cart"] = cart
			return nil
		})
		if err != nil {
			http.Error(w, "try again", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, cart.Items)
	}

	browse(addTea, addTea)
	// Output:
	// [tea]
	// [tea tea]
}

func ExampleRenew() {
	store, err := session.NewStore(newClient(), session.Config{Table: "sessions"})
	if err != nil {
		log.Fatal(err)
	}
	handler := func(change func(*sessions.Session)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			err := store.Update(r, w, "sid", func(s *sessions.Session) error {
				fmt.Println("signed in:", s.Values["user"] != nil)
				change(s)
				return nil
			})
			if err != nil {
				http.Error(w, "try again", http.StatusServiceUnavailable)
			}
		}
	}
	logIn := handler(func(s *sessions.Session) {
		session.Renew(s) // whoever knew the old ID gains nothing
		s.Values["user"] = "ada"
	})
	logOut := handler(func(s *sessions.Session) { s.Options.MaxAge = -1 })

	browse(logIn, logOut, logIn)
	// Output:
	// signed in: false
	// signed in: true
	// signed in: false
}

func ExampleStore_ListenForFlush() {
	store, err := session.NewStore(newClient(), session.Config{Table: "sessions", Buffer: &session.Buffer{}})
	if err != nil {
		log.Fatal(err)
	}
	flushURL, err := store.ListenForFlush("127.0.0.1:0") // use a fixed port, and give the URL to the agent
	if err != nil {
		log.Fatal(err)
	}

	// The agent makes this call when a notice arrives.
	reply, err := http.Post(flushURL, "application/json", strings.NewReader(`{"cause":"spot-terminate","phase":"first"}`))
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	fmt.Println(reply.Status)

	fmt.Println(store.Close(context.Background())) // after the web server has shut down
	// Output:
	// 204 No Content
	// <nil>
}

// newClient stands in for dynamodb.NewFromConfig with the result of config.LoadDefaultConfig.
func newClient() *dynamodb.Client {
	aws := sandbox.NewAWS()
	fakedynamodb.New(aws).CreateTable("sessions")
	return dynamodb.NewFromConfig(aws.Config())
}

// browse calls each handler as one browser, and prints the responses.
func browse(handlers ...http.HandlerFunc) {
	cookie := ""
	for _, handler := range handlers {
		r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Header.Set("Cookie", cookie)
		handler(w, r)
		if set := w.Header().Get("Set-Cookie"); set != "" {
			cookie, _, _ = strings.Cut(set, ";")
		}
		fmt.Print(w.Body)
	}
}
