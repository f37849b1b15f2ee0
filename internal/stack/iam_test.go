package stack_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/cli"
	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/daemon"
	"github.com/spillway/spillway/internal/preflight"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakedynamodb"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/sandbox/fakesqs"
	"github.com/spillway/spillway/internal/sandbox/faketier"
	"github.com/spillway/spillway/internal/sandbox/fakevault"
	"github.com/spillway/spillway/internal/wire"
)

const (
	role    = "arn:aws:iam::" + sandbox.Account + ":role/scaler"
	server  = `"http://127.0.0.1:1", username: ` + fakesemp.Username + ", "
	sqsURL  = `"https://sqs.eu-west-1.amazonaws.com/` + sandbox.Account + `/orders"`
	newTier = `
  vpcId: vpc-0123456789abcdef0
  subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  agent: {url: "s3://releases/spillway", sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}
  onDemand: {instanceTypes: [m7i.large], max: 42}
  spot: [{instanceTypes: [m7i.large], max: 40}]
`
)

func broker(login string) string {
	return "brokerConfig: {msgVpnName: shop, pollingInterval: 30, activeMsgVpnSempConfig: {brokerSempUrl: " + server + login + "}}\n"
}

// service starts below its minimum, so that it is scaled whatever its sources say.
func service(keys, targets string) string {
	return "ecsServiceConfig:\n- {ecsCluster: prod, ecsService: orders, " + keys + ", scalerBehaviorConfig: {minReplicaCount: 2, maxReplicaCount: 9, " + targets + "}}\n"
}

var (
	solace  = broker("password: " + fakesemp.Password)
	onQueue = service("queueName: orders", "messageCountTarget: 5")
)

// spillway runs a command on a configuration.
func spillway(t *testing.T, file string, args ...string) (stdout, stderr string, status int) {
	name := filepath.Join(t.TempDir(), "spillway.yaml")
	if err := os.WriteFile(name, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	status = cli.Main(t.Context(), append(args, "--config-file="+name), nil, &out, &errs)
	return out.String(), errs.String(), status
}

// Each feature is run alone, so that no other's grant can hide one that it lacks.
func TestThePrintedPolicyIsEnoughAndAllOfItIsUsed(t *testing.T) {
	for name, c := range map[string]struct{ file, flag string }{
		"solace":           {file: solace + onQueue},
		"wide":             {solace + onQueue, "--wide"},
		"cpu":              {file: solace + service("queueName: orders", "messageCountTarget: 5, cpuUtilizationTarget: 60")},
		"fallback":         {file: solace + service("queueName: orders, fallbackService: twin", "messageCountTarget: 5")},
		"role and region":  {file: solace + service("queueName: orders, region: eu-west-1, roleArn: "+role, "messageCountTarget: 5")},
		"state":            {file: solace + onQueue + "state: {table: state}"},
		"stored in ssm":    {solace + onQueue, "--stored-at=ssm:/spillway/config"},
		"stored in s3":     {solace + onQueue, "--stored-at=s3://bucket/a*$b.yaml"},
		"secret":           {file: broker("passwordFrom: {secretsManager: broker}") + onQueue},
		"parameter":        {file: broker("passwordFrom: {ssm: /broker}") + onQueue},
		"sqs":              {file: service("queues: [sqs: {queueUrl: "+sqsURL+"}]", "maxMessageWait: 30s")},
		"another's queue":  {file: service("queues: [sqs: {queueUrl: "+strings.Replace(sqsURL, sandbox.Account, "210987654321", 1)+"}]", "maxMessageWait: 30s")},
		"sqs rate as role": {file: service("queues: [sqs: {queueUrl: "+sqsURL+", roleArn: "+role+"}]", "messageReceiveRateTarget: 5")},
		"cloudwatch":       {file: service("queues: [cloudwatch: {namespace: App, metricName: Jobs, statistic: Sum}]", "messageCountTarget: 5")},
		"metric as role":   {file: service("metrics: [{name: jobs, target: 5, cloudwatch: {namespace: App, metricName: Jobs, statistic: Sum, roleArn: "+role+"}}]", "")},
		"rabbitmq": {file: "rabbitmqServers: {main: {url: " + server + "passwordFrom: {secretsManager: broker}}}\n" +
			service("queues: [rabbitmq: {queueName: orders}]", "messageCountTarget: 5")},
		"prometheus": {file: "prometheusServers: {main: {url: " + server + "passwordFrom: {ssm: /broker}}}\n" +
			service("metrics: [{name: jobs, target: 5, prometheus: {query: jobs}}]", "")},
		"tier":         {file: "webTiers:\n- name: shop\n  loadBalancer: {plainHttp: true}" + newTier},
		"classic tier": {file: "webTiers:\n- name: shop\n  loadBalancer: {plainHttp: true, type: classic}\n  roleArn: " + role + newTier},
		"existing tiers": {file: `webTiers:
- {name: shop, onDemand: {groupName: "web $*"}, spot: [{groupName: web-spot}]}
- {name: classic, onDemand: {groupName: old}, spot: [{groupName: old-spot}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJudge()
			for key, flag := range map[string]string{"sandbox": "--role=", fakevault.AccessKey(role): "--role=" + role} {
				if key == "sandbox" || strings.Contains(c.file, role) {
					policy, errs, status := spillway(t, c.file, strings.Fields("iam --region=us-east-1 --account="+sandbox.Account+" "+flag+" "+c.flag)...)
					if status != 0 {
						t.Fatal(errs)
					}
					j.attach(t, key, policy)
				}
			}
			synctest.Test(t, func(t *testing.T) { exercise(t, j, c.file, strings.TrimPrefix(c.flag, "--stored-at=")) })
			if len(j.refused) > 0 || len(j.unused) > 0 {
				t.Errorf("refused: %v\nnever used: %v", j.refused, j.unused)
			}
		})
	}
}

// exercise does what `check --live` and `run` do, through a Spot outage in which the load rises, and the recovery.
func exercise(t *testing.T, j *judge, file, location string) {
	c, err := config.Parse("file", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	aws := sandbox.NewAWS()
	aws.Enforce(j.allow)
	semp := fakesemp.New("shop")
	semp.Set("orders", fakesemp.Queue{Messages: 20})
	builder := &wire.Builder{Accounts: cloud.NewAccounts(aws.Config()), Log: slog.New(slog.DiscardHandler), Transport: sandbox.InMemory{Handler: semp}}
	furnish(t, aws, c, file)

	wiring, err := builder.Build(c)
	if err != nil {
		t.Fatal(err)
	}
	preflight.Run(t.Context(), wiring)
	d, err := daemon.New(t.Context(), daemon.Options{Builder: builder, File: daemon.File{Read: func(ctx context.Context) ([]byte, error) {
		if name, ok := strings.CutPrefix(location, "ssm:"); ok {
			text, err := builder.Accounts.Parameter(ctx, name)
			return []byte(text), err
		} else if key, ok := strings.CutPrefix(location, "s3://bucket/"); ok {
			return builder.Accounts.Object(ctx, "bucket", key, 1<<20)
		}
		return []byte(file), nil
	}}})
	if err != nil {
		t.Fatal(err)
	}
	length := 2 * time.Minute
	if len(c.WebTiers) > 0 {
		length = 13 * time.Minute
	}
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	d.Run(ctx)
}

// furnish creates what the files name.
func furnish(t *testing.T, aws *sandbox.AWS, c *config.Config, file string) {
	vault := fakevault.New(aws)
	vault.SetSecret("broker", fakesemp.Password)
	vault.SetParameter("/broker", fakesemp.Password)
	vault.SetParameter("/spillway/config", file)
	vault.SetObject("bucket", "a*$b.yaml", file)
	fakedynamodb.New(aws).CreateTable("state")
	fakesqs.New(aws).Set("eu-west-1", "orders", fakesqs.Queue{Visible: 20})
	ecs := fakeecs.New(aws)
	for _, s := range c.Services {
		ecs.Add(fakeecs.Spec{Region: s.Region, Cluster: "prod", Name: "orders", Desired: 1, Conditions: fakeecs.Conditions{Capacity: new(1)}})
		ecs.Add(fakeecs.Spec{Region: s.Region, Cluster: "prod", Name: "twin"})
	}
	services := faketier.NewCloud(aws)
	for _, spec := range c.WebTiers {
		if spec.OnDemand.Max, spec.Spot[0].Max = 42, 40; spec.Name == "classic" {
			spec.LoadBalancer.Type = config.Classic
		}
		tier := services.Add(&spec, faketier.Usual, 4)
		go tier.Serve(t.Context(), func() float64 { return 5 })
		tier.Pools[0].SetCapacity(0)
		time.AfterFunc(5*time.Minute, func() { tier.Pools[0].SetCapacity(fakeasg.Unlimited) })
	}
}

func TestThePolicyAllowsNothingOnOtherResources(t *testing.T) {
	policy, errs, _ := spillway(t, broker("passwordFrom: {secretsManager: broker}")+onQueue+`
state: {table: state}
webTiers: [{name: shop, onDemand: {groupName: "web*"}, spot: [{groupName: spot}]}]`, "iam", "--region=us-east-1", "--account="+sandbox.Account)
	if errs != "" {
		t.Fatal(errs)
	}
	j := newJudge()
	j.attach(t, "", policy)
	const here, group = ":us-east-1:" + sandbox.Account + ":", "autoScalingGroup:id:autoScalingGroupName/"
	for _, c := range []struct{ action, own, other string }{
		{"ecs:UpdateService", "ecs" + here + "service/prod/orders", "ecs" + here + "service/prod/orders2"},
		{"ecs:UpdateService", "ecs" + here + "service/prod/orders", "ecs:eu-west-1:" + sandbox.Account + ":service/prod/orders"},
		{"autoscaling:UpdateAutoScalingGroup", "autoscaling" + here + group + "web*", "autoscaling" + here + group + "web-other"},
		{"autoscaling:SetDesiredCapacity", "autoscaling" + here + group + "spot", "autoscaling" + here + group + "web*"},
		{"dynamodb:PutItem", "dynamodb" + here + "table/state", "dynamodb" + here + "table/sessions"},
		{"secretsmanager:GetSecretValue", "secretsmanager" + here + "secret:broker-Ab12Cd", "secretsmanager" + here + "secret:broker-admin-Ab12Cd"},
	} {
		if call := (&sandbox.Call{Action: c.action}); !j.allow(call, "arn:aws:"+c.own) || j.allow(call, "arn:aws:"+c.other) {
			t.Errorf("%s must be allowed on %s and not on %s", c.action, c.own, c.other)
		}
	}
}

func TestIAMAndControllerMistakes(t *testing.T) {
	var entries strings.Builder
	for i := range 300 {
		entries.WriteString(strings.Replace(strings.TrimPrefix(onQueue, "ecsServiceConfig:\n"), "orders", fmt.Sprint("orders-", i), 1))
	}
	many := solace + onQueue + entries.String()
	const stored = "stack --controller --stored-at=ssm:/spillway/config"
	for _, c := range []struct {
		file, args string
		status     int
		want       string
	}{
		{solace + onQueue, "iam --account=12", 2, "12 digits"},
		{solace + onQueue, "iam --region=Ireland", 2, "must be a region"},
		{solace + onQueue, "iam --role=" + role, 2, "does not assume"},
		{solace + service("queueName: orders, roleArn: "+role, "messageCountTarget: 5"), "iam", 0, "--role=" + role},
		{many, "iam", 0, "--wide"},
		{many, stored, 2, "--wide"},
		{many, stored + " --wide", 0, ""},
		{solace + onQueue, "stack --controller", 2, "--stored-at"},
		{solace + onQueue, "stack --wide", 2, "with --controller"},
		{solace + onQueue + "state: {file: state.json}", stored, 2, "table of its own"},
		{broker("passwordFrom: {env: PASSWORD}") + onQueue, stored, 2, "will not have PASSWORD"},
	} {
		if _, errs, status := spillway(t, c.file, strings.Fields(c.args)...); status != c.status || !strings.Contains(errs, c.want) {
			t.Errorf("%s: exit status %d and %q, want %d and %q", c.args, status, errs, c.status, c.want)
		}
	}
}
