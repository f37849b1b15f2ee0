// Package agent_test runs the built agent between AWS's metadata mock and moto.
// Neither models time, so these tests show only that each side understands the other.
package agent_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/sandbox"
)

const now = "--mock-delay-sec=0"

func TestAgent(t *testing.T) {
	binary, moto := programs.Spillway(t), programs.Moto(t)
	for name, test := range map[string]func(*host){
		"terminate":  terminate,
		"stop":       stopAndReturn,
		"killed":     killedMidDrain,
		"scale-in":   signal("scale-in", "--asg-termination-delay-sec=0"),
		"retirement": signal("retirement", "events", "--code=instance-retirement", "--not-before="+time.Now().UTC().Add(5*time.Minute).Format(time.RFC3339), now),
		"rebalance":  rebalance,
		"operator":   operator,
		"addresses":  addresses,
		"ecs":        containerInstance,
		"systemd":    systemd,
		"survivor":   survivor,
	} {
		t.Run(name, func(t *testing.T) { test(newHost(t, binary, moto)) })
	}
}

func terminate(h *host) {
	h.start(h.command())
	h.metadata(now)
	h.await("drain finished")
	h.await("detached")
	h.wantTrace("flush first spot-terminate", "flush final spot-terminate", "stop")
	equal(h, "the instance", h.place(h.id), place{})
	equal(h, "the other instance", h.place(h.other), everywhere)
	equal(h, "members, with the replacement", len(h.members()), 2)
	equal(h, "exit status", h.agent.Stop(), 0)
}

func stopAndReturn(h *host) {
	h.start(h.command())
	h.metadata("spot", "--action=stop", now)
	h.await("drain finished")
	h.await("detached")
	h.agent.Stop()
	equal(h, "the stopped instance", h.place(h.id), place{})

	h.metadata()
	h.agent = programs.Start(h, h.command())
	h.await("back in service")
	h.wantTrace("flush first spot-stop", "flush final spot-stop", "stop", "start")
	equal(h, "the instance", h.place(h.id), everywhere)
}

func killedMidDrain(h *host) {
	h.start(h.command("--late-request-window=1m"))
	h.metadata(now)
	h.await("detached")
	h.await("flushed")
	h.agent.Signal(os.Kill)
	<-h.agent.Done()

	h.agent = programs.Start(h, h.command())
	h.await("drain finished")
	h.wantTrace("flush first spot-terminate", "flush first spot-terminate", "flush final spot-terminate", "stop")
	equal(h, "the instance", h.place(h.id), place{})
}

// signal tests a cause that leaves the instance in its group.
func signal(cause string, mock ...string) func(*host) {
	return func(h *host) {
		h.start(h.command(h.byHand()...))
		h.metadata(mock...)
		h.await("drain finished")
		h.wantTrace("flush first "+cause, "flush final "+cause, "stop")
		equal(h, "the instance", h.place(h.id), place{Group: true})
	}
}

func rebalance(h *host) {
	h.start(h.command())
	h.metadata("--rebalance-delay-sec=0")
	h.await("ran the rebalance command")
	h.wantTrace("rebalance")
	equal(h, "the instance", h.place(h.id), everywhere)
}

func operator(h *host) {
	address := "127.0.0.1:" + programs.FreePort(h)
	health := func() int {
		reply, err := http.Get("http://" + address)
		if err != nil {
			h.Fatal(err)
		}
		defer reply.Body.Close()
		return reply.StatusCode
	}
	h.start(h.command(h.byHand("--health-listen=" + address)...))
	h.agent.Signal(syscall.SIGUSR1)
	h.await("drain finished")
	equal(h, "the drained instance", h.place(h.id), place{Group: true})
	equal(h, "its health", health(), http.StatusServiceUnavailable)

	h.agent.Signal(syscall.SIGUSR2)
	h.await("back in service")
	h.wantTrace("flush first operator", "flush final operator", "stop", "start")
	equal(h, "the instance", h.place(h.id), everywhere)
	equal(h, "its health", health(), http.StatusOK)
}

func addresses(h *host) {
	const neighbour = "172.16.34.44"
	arn := h.addTargetGroup(elbv2types.TargetTypeEnumIp)
	must(h.v2.RegisterTargets(h.Context(), &elbv2.RegisterTargetsInput{TargetGroupArn: &arn, Targets: []elbv2types.TargetDescription{
		{Id: new(mockAddress), Port: new(int32(8080))}, {Id: new(neighbour), Port: new(int32(8080))},
	}}))
	h.start(h.command("--target-group-arn="+arn, "--keep-in-group"))
	h.metadata(now)
	h.await("drain finished")
	equal(h, "targets", h.targets(arn), []string{neighbour})
	equal(h, "the instance, where no flag names it", h.place(h.id), everywhere)
}

func containerInstance(h *host) {
	client := ecs.NewFromConfig(sandbox.Config(h.moto))
	must(client.CreateCluster(h.Context(), &ecs.CreateClusterInput{ClusterName: &h.name}))
	arn := *must(client.RegisterContainerInstance(h.Context(), &ecs.RegisterContainerInstanceInput{
		Cluster: &h.name, InstanceIdentityDocument: new(fmt.Sprintf(`{"instanceId": %q}`, h.id)),
	})).ContainerInstance.ContainerInstanceArn
	ecsAgent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"Cluster": %q, "ContainerInstanceArn": %q}`, h.name, arn)
	}))
	defer ecsAgent.Close()
	status := func() string {
		return *must(client.DescribeContainerInstances(h.Context(), &ecs.DescribeContainerInstancesInput{Cluster: &h.name, ContainerInstances: []string{arn}})).ContainerInstances[0].Status
	}
	h.start(h.command("--ecs-agent-url=" + ecsAgent.URL))
	equal(h, "status before the notice", status(), "ACTIVE")
	h.metadata(now)
	h.await("drain finished")
	equal(h, "status", status(), "DRAINING")
}

// systemd listens as systemd does. A restart would not mend the metadata service, so its outage must not stop the watchdog.
func systemd(h *host) {
	path := filepath.Join(h.dir, "notify")
	socket := must(net.ListenPacket("unixgram", path))
	defer socket.Close()
	next := func() string {
		_ = socket.SetReadDeadline(time.Now().Add(time.Minute)) // fails only on a closed socket
		message := make([]byte, 64)
		n, _, err := socket.ReadFrom(message)
		if err != nil {
			h.Fatal(err)
		}
		return string(message[:n])
	}
	cmd := h.command()
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+path, "WATCHDOG_USEC=2000000")
	h.metadata()
	h.agent = programs.Start(h, cmd)
	equal(h, "the first message", next(), "READY=1")
	h.mock.Stop()
	for range 4 {
		equal(h, "a later message", next(), "WATCHDOG=1")
	}
}

// survivor makes the call that ends an instance which its group will not take back.
func survivor(h *host) {
	accounts := cloud.NewAccounts(sandbox.Config(h.moto))
	if err := accounts.Terminate(h.Context(), h.id); err != nil {
		h.Fatal(err)
	}
	equal(h, "still in its group", h.place(h.id).Group, false)
	const unknown = "i-0123456789abcdef0"
	if err := accounts.Terminate(h.Context(), unknown); cloud.Code(err) != "InvalidInstanceID.NotFound" || !strings.Contains(err.Error(), unknown) {
		h.Errorf("terminating an unknown instance: got %v", err)
	}
}
