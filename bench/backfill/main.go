// Command backfill plays one seeded day of traffic and Spot outages against three set-ups of a
// web tier. It is a simulation: the real controller, over the AWS SDK, against the sandbox in virtual time.
package main

import (
	"flag"
	"fmt"
	"regexp"
	"testing"
	"testing/synctest"
)

// Dollars an instance-hour. The Spot price is the sandbox's.
const onDemandPrice = 0.10

func main() {
	seed, peak := flag.Uint64("seed", 1, "chooses the day"), flag.Float64("peak", 20, "the highest load, in fully busy instances")
	// Virtual time is only to be had inside a test.
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "day", F: func(t *testing.T) {
		d, results := newDay(*seed, *peak), map[setup]result{}
		fmt.Printf("A simulated day: seed %d, a peak of %g busy instances\n\n%-22s %24s %18s %9s\n", *seed, *peak, "set-up", "instance-seconds short", "within a notice", "cost")
		for _, s := range []setup{allOnDemand, nativeOnly, withBackfill} {
			synctest.Test(t, func(t *testing.T) { results[s] = play(t, d, s) })
			fmt.Printf("%-22s %24.0f %18.0f %9s\n", s, results[s].short, results[s].shortInNotice, fmt.Sprintf("$%.2f", results[s].cost))
		}
		native, ours := results[nativeOnly], results[withBackfill]
		fmt.Printf("\nAgainst the native policies: %.1f times fewer seconds short, at %+.1f%% cost\n", native.short/ours.short, 100*(ours.cost/native.cost-1))
		fmt.Printf("\n%-9s %7s %5s %19s %17s %23s %19s\n", "outage", "length", "lost", "failure to request", "notice to served", "deregistered to served", "steady to no cover")
		for i, o := range ours.outages {
			fmt.Printf("%-9s %6.0fm %5d %19s %17s %23s %19s\n", clock(d.outages[i].start), d.outages[i].length.Minutes(), o.lost,
				span(o.failed, o.requested), span(o.noticed, o.replaced), span(o.deregistered, o.replaced), span(o.steady, o.handedBack))
		}
		fmt.Printf("\n%-28s %23s\n", "tiers that lose Spot at once", "failure to last request")
		for _, tiers := range []int{1, 10, 25} {
			synctest.Test(t, func(t *testing.T) { fmt.Printf("%-28d %23s\n", tiers, loseAll(t, tiers)) })
		}
	}}}, nil, nil)
}
