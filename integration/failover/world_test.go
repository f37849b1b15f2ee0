// Package failover tests real spillway processes that share a table and services in moto.
package failover

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/harness"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
)

const token = "a-token-for-the-failover-tests"

// A lab is what the tests share.
type lab struct{ binary, moto string }

func newLab(t testing.TB) lab { return lab{programs.Spillway(t), programs.Moto(t)} }

// A world is one group of replicas, with a table, a cluster and a broker of its own.
type world struct {
	testing.TB
	lab
	name   string // of the table and the cluster
	config string
	table  *dynamodb.Client
	ecs    *ecs.Client
	broker *fakesemp.Broker

	mu     sync.Mutex
	writes []write
}

// A write is a call of UpdateService, as it left a replica.
type write struct {
	Service      string
	DesiredCount int
	by           *replica
	at           time.Time
}

var worlds atomic.Int64

// world creates a service with one task, and an empty queue, for each behaviour. State goes to the table unless a file is named.
func (l lab) world(t testing.TB, stateFile string, behaviors map[string]string) *world {
	w := &world{TB: t, lab: l, name: fmt.Sprint("world", worlds.Add(1)), broker: fakesemp.New("v"), ecs: ecs.NewFromConfig(sandbox.Config(l.moto))}
	w.table = programs.Table(t, l.moto, w.name)
	_, err := w.ecs.CreateCluster(t.Context(), &ecs.CreateClusterInput{ClusterName: &w.name})
	w.check(err)
	_, err = w.ecs.RegisterTaskDefinition(t.Context(), &ecs.RegisterTaskDefinitionInput{
		Family: &w.name, ContainerDefinitions: []types.ContainerDefinition{{Name: new("c"), Image: new("c"), Memory: new(int32(64))}},
	})
	w.check(err)

	state := "table: " + w.name
	if stateFile != "" {
		state = fmt.Sprintf("file: %q", stateFile)
	}
	file := fmt.Appendf(nil, `state: {%s}
brokerConfig:
  activeMsgVpnSempConfig: {brokerSempUrl: %q, username: %s, password: %s}
  msgVpnName: v
  pollingInterval: 1
ecsServiceConfig:
`, state, w.serve(w.broker), fakesemp.Username, fakesemp.Password)
	for service, behavior := range behaviors {
		file = fmt.Appendf(file, "- {ecsCluster: %s, ecsService: %s, queueName: %[2]s, scalerBehaviorConfig: {%s}}\n", w.name, service, behavior)
		w.backlog(service, 0)
		_, err = w.ecs.CreateService(t.Context(), &ecs.CreateServiceInput{Cluster: &w.name, ServiceName: &service, TaskDefinition: &w.name, DesiredCount: new(int32(1))})
		w.check(err)
	}
	w.config = filepath.Join(t.TempDir(), "spillway.yaml")
	w.check(os.WriteFile(w.config, file, 0o600))
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) serve(handler http.Handler) string {
	server, err := sandbox.Serve(handler)
	w.check(err)
	w.Cleanup(server.Close)
	return server.URL
}

func (w *world) backlog(queue string, n int) { w.broker.Set(queue, fakesemp.Queue{Messages: n}) }

// await is sparing, since moto is slow.
func (w *world) await(what string, ok func() bool) {
	w.Helper()
	programs.Await(w, what, func() bool {
		time.Sleep(100 * time.Millisecond)
		return ok()
	})
}

func (w *world) desired(service string) int {
	out, err := w.ecs.DescribeServices(w.Context(), &ecs.DescribeServicesInput{Cluster: &w.name, Services: []string{service}})
	w.check(err)
	return int(out.Services[0].DesiredCount)
}

func (w *world) awaitDesired(service string, n int) {
	w.Helper()
	w.await(fmt.Sprint(service, " to have ", n, " tasks"), func() bool { return w.desired(service) == n })
}

func (w *world) writesBy(r *replica) []write {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.writes), func(x write) bool { return x.by != r })
}

// A replica is a process, with a proxy of its own in front of moto.
type replica struct {
	*harness.Process
	*status.Client
	world *world
	// delay, if set, gets the next UpdateService, and delivers it when it likes.
	delay atomic.Pointer[func(deliver func())]
}

func (w *world) start() *replica {
	r, address := &replica{world: w}, "127.0.0.1:"+programs.FreePort(w)
	cmd := exec.Command(w.binary, "run", "--config-file", w.config, "--listen", address)
	cmd.Env = append(sandbox.Environ(w.serve(r)), status.TokenVariable+"="+token)
	var err error
	r.Client, err = status.NewClient(address, secret.New(token))
	w.check(err)
	r.Process = programs.Start(w, cmd)
	w.Cleanup(func() { r.Signal(syscall.SIGCONT) })
	return r
}

// motoCalls keeps conditional writes atomic, which they are in DynamoDB and not among moto's threads.
var motoCalls sync.Mutex

func (r *replica) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	body, err := io.ReadAll(in.Body)
	if err != nil {
		return
	}
	// What has been sent takes effect whether or not the sender still waits.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	sent := in.Clone(ctx)
	sent.Body = io.NopCloser(bytes.NewReader(body))
	deliver := func() {
		target, _ := url.Parse(r.world.moto)
		proxy, reply := httputil.NewSingleHostReverseProxy(target), httptest.NewRecorder()
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		motoCalls.Lock()
		proxy.ServeHTTP(reply, sent)
		motoCalls.Unlock()
		maps.Copy(out.Header(), reply.Header())
		out.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(out)
	}
	if strings.HasSuffix(in.Header.Get("X-Amz-Target"), ".UpdateService") {
		x := write{by: r, at: time.Now()}
		_ = json.Unmarshal(body, &x)
		r.world.mu.Lock()
		r.world.writes = append(r.world.writes, x)
		r.world.mu.Unlock()
		if delay := r.delay.Swap(nil); delay != nil {
			(*delay)(deliver)
			return
		}
	}
	deliver()
}

func (r *replica) await(what string, ok func(status.Report) bool) (report status.Report) {
	r.world.Helper()
	r.world.await(what, func() bool {
		var err error
		report, err = r.Status(r.world.Context(), nil)
		return err == nil && ok(report)
	})
	return report
}

// leads waits for a decision on every service.
func (r *replica) leads() *replica {
	r.world.Helper()
	r.await("a replica to lead", func(s status.Report) bool {
		return s.Leading && !slices.ContainsFunc(s.Services, func(s status.Service) bool { return s.Decided == nil })
	})
	return r
}

func (r *replica) standsBy() *replica {
	r.world.Helper()
	r.await("a replica to stand by", func(s status.Report) bool { return !s.Leading && s.Leader.Name != "" })
	return r
}

func (r *replica) service(name string) status.Service {
	r.world.Helper()
	report, err := r.Status(r.world.Context(), nil)
	r.world.check(err)
	i := slices.IndexFunc(report.Services, func(s status.Service) bool { return s.ID == r.world.name+"/"+name })
	if i < 0 {
		r.world.Fatalf("no %s in %+v", name, report)
	}
	return report.Services[i]
}

func (r *replica) kill() {
	r.Signal(os.Kill)
	<-r.Done()
}
