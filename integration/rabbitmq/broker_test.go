package rabbitmq_test

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/harness"
)

const password = "monitor-password"

// A broker is one rabbitmq-server with its own files and ports, all on loopback. Its
// statistics are as late as they are by default, which is what users will have.
type broker struct {
	tb        testing.TB
	amqp, api string // URLs
	env       []string
	process   *harness.Process
}

func startBroker(tb testing.TB) *broker {
	tb.Helper()
	dir := tb.TempDir()
	amqpPort, apiPort, epmdPort := programs.FreePort(tb), programs.FreePort(tb), programs.FreePort(tb)
	b := &broker{tb: tb, amqp: "amqp://guest:guest@127.0.0.1:" + amqpPort + "/", api: "http://127.0.0.1:" + apiPort, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8",
		"RABBITMQ_NODENAME=spillway@localhost", "RABBITMQ_DIST_PORT=" + programs.FreePort(tb),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE=" + filepath.Join(dir, "log"),
		"RABBITMQ_CONF_ENV_FILE=" + write(tb, dir, "env.conf", ""),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + write(tb, dir, "advanced.config", "[].\n"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + write(tb, dir, "plugins", "[rabbitmq_management].\n"),
		"RABBITMQ_CONFIG_FILE=" + write(tb, dir, "rabbitmq.conf",
			"listeners.tcp.1 = 127.0.0.1:"+amqpPort+"\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = "+apiPort+"\ndistribution.listener.interface = 127.0.0.1\n"),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none", // no busy waiting
		// These also reach the helper node that the broker starts first.
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + epmdPort, "ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	}}
	// Left to the broker, epmd would be a daemon that outlives the test.
	programs.Start(tb, exec.Command(programs.Find(tb, "epmd"), "-address", "127.0.0.1", "-port", epmdPort))
	programs.AwaitPort(tb, epmdPort)
	b.start()
	b.put("users/monitor", `{"password": "`+password+`", "tags": "monitoring"}`)
	b.allow("/")
	return b
}

func write(tb testing.TB, dir, name, text string) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

func (b *broker) start() {
	b.tb.Helper()
	// Debian's wrapper in /usr/sbin would switch to the system's user and data directory.
	cmd := exec.Command(programs.Find(b.tb, "/usr/lib/rabbitmq/bin/rabbitmq-server"))
	cmd.Env = b.env
	b.process = programs.Start(b.tb, cmd)
	programs.Await(b.tb, "the broker", func() bool { return strings.Contains(b.process.Output(), "completed with") })
}

func (b *broker) put(path, body string) {
	b.tb.Helper()
	request, err := http.NewRequestWithContext(b.tb.Context(), http.MethodPut, b.api+"/api/"+path, strings.NewReader(body))
	if err != nil {
		b.tb.Fatal(err)
	}
	request.SetBasicAuth("guest", "guest")
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		b.tb.Fatal(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode >= 300 {
		b.tb.Fatalf("PUT %s: %s", path, reply.Status)
	}
}

// allow lets the monitoring user into a virtual host, with no right to any queue.
func (b *broker) allow(vhost string) {
	b.put("permissions/"+url.PathEscape(vhost)+"/monitor", `{"configure": "^$", "write": "^$", "read": "^$"}`)
}

func (b *broker) declare(vhost, name, kind string) {
	b.put("queues/"+url.PathEscape(vhost)+"/"+url.PathEscape(name), `{"durable": true, "arguments": {"x-queue-type": "`+kind+`"}}`)
}

// head is a configuration file down to its services.
func (b *broker) head() string {
	return "rabbitmqServers:\n  main: {url: '" + b.api + "', username: monitor, password: " + password + ", pollingInterval: 5s}\necsServiceConfig:\n"
}
