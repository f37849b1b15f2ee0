// Package packages_test runs the command lines of the systemd unit and the Dockerfile, with neither systemd nor a container engine.
package packages_test

import (
	"encoding/json"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

// A host is a folder that stands for /, beside a broker with work and a service that needs more tasks.
type host struct {
	*testing.T
	root   string
	paths  *strings.Replacer
	env    []string
	orders *fakeecs.Service
}

// newHost writes the packages' configuration, with its example turned on, under a name.
func newHost(t *testing.T, name string) *host {
	aws, broker := sandbox.NewAWS(), fakesemp.New("prod")
	ecs := fakeecs.New(aws)
	cloud, semp := httptest.NewServer(aws), httptest.NewServer(broker)
	t.Cleanup(func() { cloud.Close(); semp.Close(); ecs.Close() })
	broker.Set("orders", fakesemp.Queue{Messages: 5000, Spooled: 5000})

	h := &host{T: t, root: t.TempDir(), orders: ecs.Add(fakeecs.Spec{Cluster: "prod", Name: "orders", Desired: 1})}
	h.env = append(sandbox.Environ(cloud.URL), "SEMP_PASSWORD="+fakesemp.Password)
	h.paths = strings.NewReplacer("/usr/bin/spillway", programs.Spillway(t),
		"/etc/spillway", h.root, "/var/lib/spillway-controller", h.root, "/opt/ecs-scaler", h.root,
		"https://broker.example.com:943", semp.URL, "username: monitor", "username: "+fakesemp.Username,
		"${SPILLWAY_ADDRESS}", "127.0.0.1:"+programs.FreePort(t))
	head, example, _ := strings.Cut(h.read("packaging/spillway.yaml"), "# brokerConfig:")
	text := head + "brokerConfig:" + strings.ReplaceAll(example, "\n# ", "\n")
	if !strings.Contains(text, semp.URL) {
		t.Fatalf("the example's broker was not replaced:\n%s", text)
	}
	h.must(os.WriteFile(filepath.Join(h.root, name), []byte(text), 0o600))
	return h
}

func (h *host) must(err error) {
	if h.Helper(); err != nil {
		h.Fatal(err)
	}
}

func (h *host) read(path string) string {
	text, err := os.ReadFile("../../" + path)
	h.must(err)
	return h.paths.Replace(string(text))
}

func (h *host) find(path, pattern string) string {
	found := regexp.MustCompile("(?m)^" + pattern + "$").FindStringSubmatch(h.read(path))
	if found == nil {
		h.Fatalf("%s has no %s", path, pattern)
	}
	return found[1]
}

func (h *host) command(words []string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env, cmd.Dir = h.env, h.root
	return cmd
}

func (h *host) awaitScaleOut() {
	programs.Await(h, "a scale-out", func() bool { return h.orders.Desired() > 1 })
}

func TestUnit(t *testing.T) {
	h := newHost(t, "spillway.yaml")
	setting := func(key string) *exec.Cmd {
		return h.command(strings.Fields(h.find("packaging/systemd/spillway.service", key+"=(.+)")))
	}
	notices, err := net.ListenPacket("unixgram", filepath.Join(h.root, "notify"))
	h.must(err)
	defer notices.Close()
	h.must(notices.SetDeadline(time.Now().Add(time.Minute)))
	h.env = append(h.env, "NOTIFY_SOCKET="+notices.LocalAddr().String(), "WATCHDOG_USEC=2000000")

	process := programs.Start(t, setting("ExecStart"))
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1"} {
		notice := make([]byte, 100)
		if n, _, err := notices.ReadFrom(notice); string(notice[:n]) != want {
			t.Fatalf("systemd was told %q (%v), want %s", notice[:n], err, want)
		}
	}
	h.awaitScaleOut()
	h.must(setting("ExecReload").Run())
	process.Signal(syscall.SIGHUP)
	programs.Await(t, "the reload", func() bool { return strings.Contains(process.Output(), "configuration reloaded") })

	h.must(os.WriteFile(filepath.Join(h.root, "spillway.yaml"), []byte("nonsense: 1\n"), 0o600))
	if setting("ExecReload").Run() == nil {
		t.Error("systemctl reload would accept a bad file")
	}
	if code := process.Stop(); code != 0 {
		t.Errorf("exit status %d after SIGTERM", code)
	}
	_, err = os.Stat(filepath.Join(h.root, "state.json"))
	h.must(err)
}

func TestImage(t *testing.T) {
	h := newHost(t, "config.yaml")
	instruction := func(name string) (words []string) {
		h.must(json.Unmarshal([]byte(h.find("Dockerfile", name+` (\[.+\])`)), &words))
		return words
	}
	healthy := func() bool { return h.command(instruction("HEALTHCHECK .* CMD")).Run() == nil }
	h.must(os.Mkdir(filepath.Join(h.find("Dockerfile", "WORKDIR ("+regexp.QuoteMeta(h.root)+")"), "healthz"), 0o755))

	process := programs.Start(t, h.command(append(instruction("ENTRYPOINT"), instruction("CMD")...)))
	h.awaitScaleOut()
	programs.Await(t, "the health check", healthy)
	if process.Stop(); healthy() {
		t.Error("a stopped controller is healthy")
	}
}
