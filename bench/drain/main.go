// Command drain measures the built agent against the sandbox's simulated AWS, over loopback.
// Its arguments pick parts: reaction, load, kill, fleet, idle. With none it runs them all.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/harness"
)

// A bench is the binary under test, and a scratch directory.
type bench struct{ binary, dir string }

func main() { harness.Bench(run) }

func run(binary, dir string) error {
	b, names := bench{binary: binary, dir: dir}, os.Args[1:]
	parts := []string{"reaction", "load", "kill", "fleet", "idle"}
	if len(names) == 0 {
		names = parts
	} else if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(parts, name) }) {
		return fmt.Errorf("the parts are %q", parts)
	}
	ifNamed := func(name string, part func() error) error {
		if !slices.Contains(names, name) {
			return nil
		}
		return part()
	}
	// The idle agent is judged by its own counters, so it can idle beside the others.
	var idle errgroup.Group
	idle.Go(func() error { return ifNamed("idle", b.idle) })
	return errors.Join(ifNamed("reaction", b.reaction), ifNamed("load", b.load), ifNamed("kill", b.kill), ifNamed("fleet", b.fleet), idle.Wait())
}

func awaitLog(p *harness.Process, message string) error {
	if !harness.Await(time.Minute, func() bool { return strings.Contains(p.Output(), message) }) {
		return fmt.Errorf("an agent never logged %q:\n%s", message, p.Output())
	}
	return nil
}

func kill(p *harness.Process) {
	p.Signal(os.Kill)
	<-p.Done()
}

// spread describes some durations.
func spread(all []time.Duration) string {
	slices.Sort(all)
	return fmt.Sprintf("least %.2f s, median %.2f s, most %.2f s", all[0].Seconds(), all[len(all)/2].Seconds(), all[len(all)-1].Seconds())
}
