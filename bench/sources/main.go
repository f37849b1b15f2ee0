// Command sources measures the built binary on each kind of source: what reading many
// queues takes, against the sandbox, and what maxMessageWait achieves, in the simulator.
package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"

	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sim/report"
)

// A bench is the binary under test, and a scratch directory.
type bench struct {
	binary, dir string
	out         *tabwriter.Writer
}

func main() { harness.Bench(run) }

func run(binary, dir string) error {
	b := bench{binary: binary, dir: dir, out: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	return errors.Join(b.waits(), b.loads(), b.out.Flush())
}

// command runs the binary on a configuration, with AWS at endpoint.
func (b bench) command(endpoint, config string, args ...string) (*exec.Cmd, error) {
	file := filepath.Join(b.dir, rand.Text()+".yaml")
	cmd := exec.Command(b.binary, append(args, "--config-file="+file)...)
	cmd.Env = sandbox.Environ(endpoint)
	return cmd, os.WriteFile(file, []byte(config), 0o600)
}

const seeds = 5

func (b bench) waits() error {
	models := []string{"exact", "sampled", "no-counter", "approximate"}
	fmt.Fprint(b.out, "simulated: late, task-hours")
	for _, model := range models {
		fmt.Fprint(b.out, "\t", model)
	}
	for _, wait := range []string{"30s", "2m"} {
		for _, pattern := range []string{"day", "ramp", "burst"} {
			fmt.Fprint(b.out, "\n", wait, ", ", pattern)
			for _, model := range models {
				late, hours, err := b.simulate(wait, pattern, model)
				if err != nil {
					return err
				}
				fmt.Fprintf(b.out, "\t%.1f%%, %.0f", 100*late, hours)
			}
		}
	}
	fmt.Fprint(b.out, "\n\n")
	return nil
}

func (b bench) simulate(wait, pattern, model string) (late, hours float64, err error) {
	config := "ecsServiceConfig:\n" + entry("s", sqsEntry("q"), wait)
	for seed := 1; seed <= seeds; seed++ {
		cmd, err := b.command("http://127.0.0.1:1", config, "simulate", "--json", "--task-rate=2", "--traffic="+pattern, "--source="+model, fmt.Sprint("--seed=", seed))
		if err != nil {
			return 0, 0, err
		}
		var r report.Report
		if out, err := cmd.CombinedOutput(); err != nil || json.Unmarshal(out, &r) != nil {
			return 0, 0, fmt.Errorf("simulate printed: %s", out)
		}
		late, hours = late+*r.Runs[0].LateShare/seeds, hours+r.Runs[0].TaskHours/seeds
	}
	return late, hours, nil
}

func entry(service, queue, wait string) string {
	return fmt.Sprintf("- {ecsCluster: prod, ecsService: %s, queues: [{%s}], scalerBehaviorConfig: {maxReplicaCount: 100, maxMessageWait: %s}}\n", service, queue, wait)
}

func sqsEntry(name string) string {
	return "sqs: {queueUrl: 'http://127.0.0.1:1/" + sandbox.Account + "/" + name + "'}"
}
