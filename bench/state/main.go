// Command state measures what saved state costs, in a file and in the sandbox's DynamoDB
// over loopback HTTP.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/spillway/spillway/internal/lease"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
)

// An entry is about 300 bytes of JSON, mostly digits that do not compress.
type entry struct {
	LastOut, LastIn time.Time
	Rates           [10]float64
}

func main() {
	fmt.Printf("%-6s %8s %8s %9s %9s %9s %12s\n", "store", "services", "changed", "JSON", "save", "load", "units a save")
	// Each run is long enough for the journal in the table to be rewritten.
	for _, c := range []struct{ services, changed, saves int }{{5000, 50, 240}, {5000, 5000, 20}, {50_000, 500, 120}} {
		if err := errors.Join(table(c.services, c.changed, c.saves), file(c.services, c.changed)); err != nil {
			log.Fatal(err)
		}
	}
}

func table(services, changed, saves int) error {
	aws := sandbox.NewAWS()
	table := fakedynamodb.New(aws).CreateTable("leases")
	table.Limit(fakedynamodb.Limits{WriteUnits: 4000, ReadUnits: 12_000, Latency: 5 * time.Millisecond})
	server, err := sandbox.Serve(aws)
	if err != nil {
		return err
	}
	defer server.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	config := lease.Config{Table: "leases", Group: "bench", Log: slog.New(slog.DiscardHandler)}
	lease.New(dynamodb.NewFromConfig(sandbox.Config(server.URL)), config).Lead(ctx, func(term *lease.Term) {
		defer stop()
		err = measure("table", lease.Shared[entry](term), services, changed, saves, func() int { return table.Usage().WriteUnits })
	})
	return err
}

func file(services, changed int) error {
	dir, err := os.MkdirTemp("", "spillway-state")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := lease.OpenFile[entry](filepath.Join(dir, "state.json"))
	if err != nil {
		return err
	}
	defer store.Close()
	return measure("file", store, services, changed, 10, func() int { return 0 })
}

func measure(name string, store lease.Store[entry], services, changed, saves int, units func() int) error {
	ctx, random := context.Background(), rand.New(rand.NewPCG(1, 1))
	state, err := store.Load(ctx)
	if err != nil {
		return err
	}
	save := func(count int) error {
		for _, i := range random.Perm(services)[:count] {
			e := entry{LastOut: time.Unix(1.8e9, random.Int64N(1e14)).UTC(), LastIn: time.Unix(1.8e9, random.Int64N(1e14)).UTC()}
			for i := range e.Rates {
				e.Rates[i] = 100 * random.Float64()
			}
			state[fmt.Sprint("production/service-", i)] = e
		}
		return store.Save(ctx, state)
	}
	if err := save(services); err != nil {
		return err
	}
	start, before := time.Now(), units()
	for range saves {
		if err := save(changed); err != nil {
			return err
		}
	}
	perSave, used := time.Since(start)/time.Duration(saves), units()-before
	start = time.Now()
	loaded, err := store.Load(ctx)
	took := time.Since(start)
	if err != nil || !maps.Equal(loaded, state) {
		return errors.Join(errors.New("the state did not come back"), err)
	}
	encoded, err := json.Marshal(state)
	fmt.Printf("%-6s %8d %8d %6.1f MB %6d ms %6d ms %12d\n", name, services, changed, float64(len(encoded))/1e6, perSave.Milliseconds(), took.Milliseconds(), used/saves)
	return err
}
