// Command scaler measures the built binary against the sandbox's brokers and ECS over loopback HTTP, in real time.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spillway/spillway/internal/harness"
)

const (
	classic  = "messageCountTarget: 50\n    messageReceiveRateTarget: 20\n    scaleInConfig: {maxScaleStep: 2, cooldownPeriod: 60, stabilizationWindow: 120}"
	waitTime = "maxMessageWait: 30s"
)

var scenarios = []scenario{
	{name: "100", services: 100, queues: 100, poll: 10 * time.Second, behavior: classic},
	{name: "100-standby-page", services: 100, queues: 100, poll: 10 * time.Second, behavior: classic, standby: true, page: true},
	{name: "3-of-10000", services: 3, queues: 10_000, poll: 10 * time.Second, behavior: classic},
	{name: "5000", services: 5000, queues: 5000, poll: 15 * time.Second, behavior: classic},
	{name: "5000-wait-page", services: 5000, queues: 5000, poll: 15 * time.Second, behavior: waitTime, page: true},
}

func main() {
	only := flag.String("only", "", "run just the scenario of this name")
	length := flag.Duration("for", time.Minute, "how long each scenario is measured, after its first two polls")
	flag.Parse()
	harness.Bench(func(binary, dir string) error { return run(binary, dir, *only, *length) })
}

func run(binary, dir, only string, length time.Duration) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "scenario\tfirst scale-out\tbursts\tworst burst to write\tread to write: median\tworst\tbroker requests/min\tbusiest second\tdescribes/s\tthrottled\tpeak MiB\tCPU")
	for _, s := range scenarios {
		if only != "" && s.name != only {
			continue
		}
		log.Println("measuring", s.name)
		r, err := s.measure(binary, dir, length)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		n := len(r.afterRead)
		fmt.Fprintf(out, "%s\t%.2f s\t%d\t%.2f s\t%.3f s\t%.3f s\t%.0f\t%d\t%.1f\t%d\t%.1f\t%.2f%%\n", s.name, r.first.Seconds(), n, r.worst.Seconds(),
			r.afterRead[n/2].Seconds(), r.afterRead[n-1].Seconds(), float64(r.requests)/length.Minutes(), r.busiest,
			float64(r.describes)/length.Seconds(), r.throttled, r.peakMiB, 100*r.cpu.Seconds()/length.Seconds())
	}
	return nil
}
