package config_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/policy"
	"github.com/spillway/spillway/internal/yamlfile"
)

// clean has every key of the Solace ECS Scaler.
const clean = `brokerConfig:
  activeMsgVpnSempConfig:
    brokerSempUrl: http://127.0.0.1:8080
    username: monitor
    password: "0071e5"
  standbyMsgVpnSempConfig:
    brokerSempUrl: http://127.0.0.1:8081
    username: monitor
    password: $HOME and more
  msgVpnName: shop
  pollingInterval: 15
ecsServiceConfig:
- ecsCluster: prod
  ecsService: orders
  queueName: orders/eu
  scalerBehaviorConfig:
    minReplicaCount: 2
    maxReplicaCount: 40
    messageCountTarget: 70
    messageReceiveRateTarget: 12
    messageSpoolUsageTarget: 3
    scaleOutConfig:
      maxScaleStep: 6
      cooldownPeriod: 20
      stabilizationWindow: 5
    scaleInConfig:
      maxScaleStep: 1
      cooldownPeriod: 90
      stabilizationWindow: 120
- ecsCluster: prod
  ecsService: mail
  queueName: mail
  scalerBehaviorConfig:
    maxReplicaCount: 4
    messageCountTarget: 9
`

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// edit replaces each first match, and insists that there is one.
func edit(t *testing.T, pairs ...string) string {
	t.Helper()
	text := clean
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("the file has no %q", pairs[i])
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

func TestEveryKeyOfTheOldScaler(t *testing.T) {
	c := parse(t, clean)
	want := &policy.Policy{
		Bounds:        policy.Bounds{Min: 2, Max: 40},
		Targets:       []policy.Target{{Signal: policy.MessageCount, PerTask: 70}, {Signal: policy.MessageReceiveRate, PerTask: 12}, {Signal: policy.SpoolUsage, PerTask: 3}},
		Out:           policy.Direction{MaxStep: 6, Cooldown: 20 * time.Second, Window: 5 * time.Second},
		In:            policy.Direction{MaxStep: 1, Cooldown: 90 * time.Second, Window: 2 * time.Minute},
		ScaleInFactor: 0.9, QuietPeriod: 5 * time.Minute, Interval: 15 * time.Second,
	}
	if got := c.Policy(&c.Services[0]); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if a, b := c.Broker.Active.Password.Reveal(), c.Broker.Standby.Password.Reveal(); a != "0071e5" || b != "$HOME and more" {
		t.Errorf("the passwords are %q and %q", a, b)
	}
	if len(c.Notes) != 1 || c.Notes[0].Line != 21 || !strings.Contains(c.Notes[0].Text, "now counts") {
		t.Errorf("notes: %v", c.Notes)
	}
	if shown := fmt.Sprintf("%v %+v %#v", c.Broker, c.Broker, c.Broker); strings.Contains(shown, "0071e5") {
		t.Errorf("printing shows the password: %s", shown)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"byte-order mark":  "\ufeff" + clean,
		"mark, then ---":   "\ufeff---\n" + clean + "---\n",
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"trailing blanks":  strings.ReplaceAll(clean, "\n", " \t\n"),
		"quoted numbers":   edit(t, ": 15", `: "15"`, ": 40", ": '40'", ": 70", `: " 70"`),
		"other spellings":  edit(t, ": 40", ": 040", ": 70", ": 70.0", ": 120", ": 2m", ": 90", ": 1m 30s", ": 6", ": 6.0"),
		"bare password":    edit(t, `"0071e5"`, "0071e5"),
		"final slash":      edit(t, "8080", "8080/"),
		"empty sections":   clean + "    scaleOutConfig:\n    scaleInConfig: {}\n    messageReceiveRateTarget:\n-\nbrokers:\nwebTiers: []\n",
		"zero targets":     clean + "    messageReceiveRateTarget: 0\n    messageSpoolUsageTarget: 0\n",
		"anchors":          edit(t, "brokerConfig:", "base: &base {maxReplicaCount: 99, messageCountTarget: 9}\nbrokerConfig:", "    messageCountTarget: 9\n", "    <<: *base\n"),
		"alias of a value": edit(t, "prod", "&c prod", "ecsCluster: prod", "ecsCluster: *c"),
	} {
		want, got := parse(t, clean), parse(t, text)
		if want.Notes, got.Notes, got.Brokers, want.Brokers = nil, nil, nil, nil; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestEachMistakeHasItsLineKeyAndRemedy(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"messageCountTarget: 9", "mesageCountTarget: 9", "line 35: ecsServiceConfig[1].scalerBehaviorConfig.mesageCountTarget: unknown key; did you mean messageCountTarget?"},
		{"msgVpnName", "msg_vpn_name", "line 10: brokerConfig.msg_vpn_name: unknown key; did you mean msgVpnName?"},
		{"cooldownPeriod: 20", "cooldownPeriod: -20", "line 24: ecsServiceConfig[0].scalerBehaviorConfig.scaleOutConfig.cooldownPeriod: is negative; use 0 or more"},
		{"ecsService: mail", "ecsService: orders", "line 31: ecsServiceConfig[1].ecsService: prod/orders is listed twice, first on line 14"},
		{": 70", ": 1,500", `line 19: ecsServiceConfig[0].scalerBehaviorConfig.messageCountTarget: "1,500" is not a number`},
		{": 40", ": 2.5", "maxReplicaCount: 2.5 is not a whole number"},
		{": 40", ": 1", "is 1, below minReplicaCount 2"},
		{": 70", ": .nan", "is not a number"},
		{"Target: 9", "Target: 0", "line 33: ecsServiceConfig[1].scalerBehaviorConfig: has nothing to scale on"},
		{"  queueName: mail\n", "  queueName: mail\n  queueName: post\n", "line 33: ecsServiceConfig[1].queueName: is given twice, first on line 32"},
		{"queueName: mail", "queueName: mail*", "wildcards are not supported"},
		{"  queueName: mail\n", "  queueName: mail\n  broker: emea\n", `line 33: ecsServiceConfig[1].broker: "emea" is not under brokers`},
		{"http://127.0.0.1:8080", "127.0.0.1:8080", "line 3: brokerConfig.activeMsgVpnSempConfig.brokerSempUrl: is not a URL"},
		{"http://127.0.0.1:8080", "http://me:0071e5@127.0.0.1", "holds a login"},
		{`"0071e5"`, "*0071e5", "line 5: a value starts with * but names no anchor"},
		{`"0071e5"`, "!0071e5", "put the value in quotes"},
		{`"0071e5"`, "“0071e5”", "typographic quote"},
		{"  msgVpnName", "\tmsgVpnName", "line 10: indented with a tab"},
		{"ecsServiceConfig:", "---\necsServiceConfig:", "line 12: a second YAML document"},
		{"username: monitor", "username:\u00a0monitor", "line 4: holds a no-break space"},
		{"    messageCountTarget: 9\n", "    messageCountTarget: 9\n    \u00a0\u00a0quietPeriod: 1\n", "line 36: ecsServiceConfig[1].scalerBehaviorConfig: holds a no-break space"},
		{"brokerConfig:", "```yaml\nbrokerConfig:", "line 1: is a Markdown fence"},
		{"ecsService: mail", "ecsService: arn:aws:ecs:eu-west-1:123456789012:service/test/mail", "is in cluster test, but ecsCluster is prod"},
		{"ecsService: mail", "roleArn: arn:aws:iam::210987654321:role/r\n  ecsService: arn:aws:ecs:eu-west-1:123456789012:service/prod/mail", "but roleArn is in 210987654321"},
		{"  msgVpnName", "  password=0071e5: x\n  msgVpnName", `line 10: brokerConfig.password: is followed by "="`},
		{"Interval: 15", "Interval: 0", "pollingInterval: is too short"},
	} {
		_, err := config.Parse("f.yaml", []byte(edit(t, c.from, c.to)))
		if m, _ := errors.AsType[yamlfile.Mistakes](err); len(m) != 1 || !strings.Contains(m.Error(), c.want) || strings.Contains(m.Error(), "0071e5") {
			t.Errorf("with %q: got %v\nwant one mistake: %s", c.to, err, c.want)
		}
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	_, err := config.Parse("f.yaml", []byte(edit(t, "username", "usrname", ": 70", ": -1", "Step: 6", "Step: six", "Service: mail", "Service: orders")))
	var lines []int
	mistakes, _ := errors.AsType[yamlfile.Mistakes](err)
	for _, m := range mistakes {
		lines = append(lines, m.Line)
	}
	if fmt.Sprint(lines) != "[4 19 23 31]" {
		t.Errorf("got %v", err)
	}
}

func TestAQueueOfTwoServicesGetsANote(t *testing.T) {
	notes := parse(t, edit(t, "queueName: mail", "queueName: orders/eu")).Notes
	if len(notes) != 2 || notes[1].Line != 30 || !strings.Contains(notes[1].Text, "same queue as the service on line 13") {
		t.Errorf("notes: %v", notes)
	}
}

func TestLimits(t *testing.T) {
	bomb := []byte("x-0: &a0 {maxScaleStep: 1}\n")
	for i := range 30 {
		bomb = fmt.Appendf(bomb, "x-%d: &a%[1]d {<<: [*a%d, *a%[2]d, *a%[2]d]}\n", i+1, i)
	}
	for want, text := range map[string]string{
		"limit of 32 MiB":  clean + strings.Repeat("#", yamlfile.MaxBytes),
		"limit of 50000":   "ecsServiceConfig:\n" + strings.Repeat("- a\n", yamlfile.MaxItems+1),
		"aliases expand":   string(bomb) + clean + "    scaleInConfig: *a30\n",
		"nothing to scale": "",
	} {
		if _, err := config.Parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add("a: &a [*a]\necsServiceConfig: [{<<: *a, queues: [{solace: {}}, {}], scalerBehaviorConfig: {schedules: [{start: '* * * * *'}]}}]\nwebTiers: [{spot: [{}]}]")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := config.Parse("f.yaml", []byte(text))
		if err != nil {
			return
		}
		for i := range c.Services {
			p := c.Policy(&c.Services[i])
			if p.Min < 0 || p.Max < max(p.Min, 1) || p.Interval <= 0 {
				t.Errorf("accepted %+v", p)
			}
		}
	})
}
