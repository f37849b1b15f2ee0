// Command status times the built binary's API, metrics and status command, with the sandbox's broker and ECS behind it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
)

func main() {
	harness.Bench(func(binary, _ string) error { return errors.Join(measure(binary, 100), measure(binary, 5000)) })
}

func measure(binary string, services int) error {
	aws, broker, mux := sandbox.NewAWS(), fakesemp.New("prod"), http.NewServeMux()
	mux.Handle("/SEMP/", broker)
	mux.Handle("/", aws)
	server, err := sandbox.Serve(mux)
	if err != nil {
		return err
	}
	defer server.Close()
	ecs := fakeecs.New(aws)
	defer ecs.Close()
	file := fmt.Appendf(nil, "brokerConfig: {msgVpnName: prod, pollingInterval: 15s, activeMsgVpnSempConfig: {brokerSempUrl: %q, username: %s, password: %s}}\necsServiceConfig:\n",
		server.URL, fakesemp.Username, fakesemp.Password)
	for i := range services {
		name := fmt.Sprint("worker-", i)
		broker.Set(name, fakesemp.Queue{})
		ecs.Add(fakeecs.Spec{Cluster: "prod", Name: name, Desired: 1})
		file = fmt.Appendf(file, "- {ecsCluster: prod, ecsService: %s, queueName: %[1]s, scalerBehaviorConfig: {maxReplicaCount: 10, maxMessageWait: 30s}}\n", name)
	}
	path := filepath.Join(filepath.Dir(binary), "spillway.yaml")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		return err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(binary, args...)
		cmd.Env = sandbox.Environ(server.URL)
		return cmd
	}
	process, err := harness.Start(command("--config-file="+path, "--listen=127.0.0.1:0"))
	if err != nil {
		return err
	}
	defer process.Stop()
	address, err := awaitDecisions(process, services)
	if err != nil {
		return err
	}

	fmt.Printf("%d services\n", services)
	for _, path := range []string{"/api/v1/status?limit=50&trend", "/api/v1/status?limit=50&trend&q=worker-4", "/api/v1/service?id=prod/worker-7", "/api/v1/status", "/metrics"} {
		err = errors.Join(err, report(path, func() (int64, error) { return fetch(address + path) }))
	}
	for _, flag := range []string{"--json=false", "--json"} {
		err = errors.Join(err, report("spillway status "+flag, func() (int64, error) {
			out, err := command("status", "--address="+address, flag).Output()
			return int64(len(out)), err
		}))
	}
	usage, errUsage := process.Usage()
	fmt.Printf("  peak memory, with these calls back to back: %.0f MiB\n", usage.PeakMiB)
	return errors.Join(err, errUsage)
}

// awaitDecisions returns the page's address once every service has its counts.
func awaitDecisions(process *harness.Process, services int) (address string, err error) {
	if !harness.Await(2*time.Minute, func() bool {
		time.Sleep(time.Second)
		address = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(process.Output())
		client, err := status.NewClient(address, secret.Text{})
		if err != nil {
			return false
		}
		r, _ := client.Status(context.Background(), map[string][]string{"limit": {"0"}}) // tried again
		return r.Totals.Desired >= services
	}) {
		return "", fmt.Errorf("the services were not all read:\n%s", process.Output())
	}
	return address, nil
}

func fetch(url string) (int64, error) {
	reply, err := http.Get(url)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return 0, errors.New(url + ": " + reply.Status)
	}
	return io.Copy(io.Discard, reply.Body)
}

func report(what string, call func() (bytes int64, err error)) (err error) {
	times, size := make([]time.Duration, 21), int64(0)
	for i := range times {
		start := time.Now()
		if size, err = call(); err != nil {
			return err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	fmt.Printf("  %-42s median %6.1f ms  best %6.1f ms %6d kB\n", what, times[len(times)/2].Seconds()*1000, times[0].Seconds()*1000, size/1000)
	return nil
}
