// Command sessions measures how long one instance takes to flush its buffered sessions,
// over loopback HTTP to the sandbox's DynamoDB, which runs in the same process.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/gorilla/sessions"
	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/session"
)

// A new on-demand table, with a round trip that is usual within a region.
var limits = fakedynamodb.Limits{WriteUnits: 4000, Latency: 5 * time.Millisecond}

func main() {
	fmt.Printf("table: %d write units a second, %v a call\n", limits.WriteUnits, limits.Latency)
	fmt.Printf("%9s %7s %9s %10s %5s %10s\n", "sessions", "bytes", "flush", "throttled", "lost", "buffer")
	for _, c := range []struct{ count, size int }{{500, 500}, {10_000, 500}, {10_000, 3500}} {
		if err := measure(c.count, c.size); err != nil {
			log.Fatal(err)
		}
	}
}

func measure(count, size int) error {
	aws := sandbox.NewAWS()
	table := fakedynamodb.New(aws).CreateTable("sessions")
	server, err := sandbox.Serve(aws)
	if err != nil {
		return err
	}
	defer server.Close()
	client := dynamodb.NewFromConfig(sandbox.Config(server.URL))
	store, err := session.NewStore(client, session.Config{Table: "sessions", Buffer: &session.Buffer{Interval: time.Hour, MaxUnsaved: 4 * count}})
	if err != nil {
		return err
	}
	defer store.Close(context.Background())
	flushURL, err := store.ListenForFlush("127.0.0.1:0")
	if err != nil {
		return err
	}

	cookies := make([]string, count)
	fill := func(letter string) error {
		var users errgroup.Group
		users.SetLimit(8)
		for i := range cookies {
			users.Go(func() error { return save(store, &cookies[i], strings.Repeat(letter, size)) })
		}
		return users.Wait()
	}
	if err := fill("a"); err != nil { // new sessions are written through
		return err
	}
	before := heapMiB()
	if err := fill("z"); err != nil {
		return err
	}
	held := heapMiB() - before
	if store.Unsaved() != count {
		return fmt.Errorf("%d of %d sessions are buffered", store.Unsaved(), count)
	}

	table.Limit(limits)
	start := time.Now()
	reply, err := http.Post(flushURL, "application/json", strings.NewReader(`{"cause":"spot-terminate","phase":"first"}`))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	took := time.Since(start)
	if reply.StatusCode != http.StatusNoContent {
		return fmt.Errorf("flush: %s", reply.Status)
	}
	lost := count
	for _, item := range table.Items() {
		if strings.Count(*item["data"].S, "z") == size {
			lost--
		}
	}
	fmt.Printf("%9d %7d %7.2f s %10d %5d %6.1f MiB\n", count, size, took.Seconds(), table.Usage().Throttled, lost, held)
	return nil
}

func save(store *session.Store, cookie *string, cart string) error {
	r, w := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	r.Header.Set("Cookie", *cookie)
	err := store.Update(r, w, "sid", func(s *sessions.Session) error {
		s.Values["cart"] = cart
		return nil
	})
	if set := w.Header().Get("Set-Cookie"); set != "" {
		*cookie, _, _ = strings.Cut(set, ";")
	}
	return err
}

func heapMiB() float64 {
	for range 3 { // what a cleanup releases is collected in a later cycle
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
