package scaler_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

const file = `brokerConfig:
  activeMsgVpnSempConfig: {brokerSempUrl: %q, username: monitor, passwordFrom: {ssm: /solace/password}}
  standbyMsgVpnSempConfig: {brokerSempUrl: %q, username: monitor, passwordFrom: {secretsManager: solace, jsonKey: password}}
  msgVpnName: shop
  pollingInterval: 1
ecsServiceConfig:
- {ecsCluster: prod, ecsService: orders, queueName: orders/eu, scalerBehaviorConfig: &all {minReplicaCount: 0, maxReplicaCount: 200, messageCountTarget: 10, quietPeriod: 2}}
- {ecsCluster: prod, ecsService: missing, queueName: orders/eu, scalerBehaviorConfig: *all}
- {ecsCluster: prod, ecsService: deleted, queueName: orders/eu, scalerBehaviorConfig: *all}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheBinaryScalesAServiceInMoto(t *testing.T) {
	ctx, moto := t.Context(), programs.Moto(t)
	sdk := sandbox.Config(moto)
	client, cluster := ecs.NewFromConfig(sdk), new("prod")
	must(client.CreateCluster(ctx, &ecs.CreateClusterInput{ClusterName: cluster}))
	must(client.RegisterTaskDefinition(ctx, &ecs.RegisterTaskDefinitionInput{
		Family: new("worker"), ContainerDefinitions: []types.ContainerDefinition{{Name: new("worker"), Image: new("worker"), Memory: aws.Int32(512)}},
	}))
	for _, name := range []string{"orders", "deleted"} {
		must(client.CreateService(ctx, &ecs.CreateServiceInput{Cluster: cluster, ServiceName: &name, TaskDefinition: new("worker"), DesiredCount: aws.Int32(0)}))
	}
	must(client.DeleteService(ctx, &ecs.DeleteServiceInput{Cluster: cluster, Service: new("deleted")}))
	must(ssm.NewFromConfig(sdk).PutParameter(ctx, &ssm.PutParameterInput{Name: new("/solace/password"), Value: new(fakesemp.Password), Type: "SecureString"}))
	must(secretsmanager.NewFromConfig(sdk).CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("solace"), SecretString: new(`{"password":"` + fakesemp.Password + `"}`)}))

	first, second := fakesemp.New("shop"), fakesemp.New("shop")
	second.Change(func(c *fakesemp.Conditions) { c.State = "standby" })
	first.Set("orders/eu", fakesemp.Queue{Messages: 1300})
	servers := []*httptest.Server{httptest.NewServer(first), httptest.NewServer(second)}
	t.Cleanup(servers[0].Close)
	t.Cleanup(servers[1].Close)
	store := s3.NewFromConfig(sdk)
	must(store.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new("settings")}))
	must(store.PutObject(ctx, &s3.PutObjectInput{Bucket: new("settings"), Key: new("a b/spillway.yaml"), Body: strings.NewReader(fmt.Sprintf(file, servers[0].URL, servers[1].URL))}))

	cmd := exec.Command(programs.Spillway(t), "--config-file=s3://settings/a b/spillway.yaml")
	cmd.Env, cmd.Dir = sandbox.Environ(moto), t.TempDir()
	if err := os.Mkdir(filepath.Join(cmd.Dir, "healthz"), 0o700); err != nil {
		t.Fatal(err)
	}
	scaler := programs.Start(t, cmd)
	await := func(desired int32) {
		programs.Await(t, fmt.Sprint(desired, " tasks"), func() bool {
			return must(client.DescribeServices(ctx, &ecs.DescribeServicesInput{Cluster: cluster, Services: []string{"orders"}})).Services[0].DesiredCount == desired
		})
	}
	await(130)
	first.Change(func(c *fakesemp.Conditions) { c.Hung = true })
	second.Set("orders/eu", fakesemp.Queue{Messages: 1500})
	second.Change(func(c *fakesemp.Conditions) { c.State = "up" })
	await(150)
	second.Set("orders/eu", fakesemp.Queue{})
	await(0)
	second.Set("orders/eu", fakesemp.Queue{Messages: 1})
	await(1)

	if len(must(filepath.Glob(filepath.Join(cmd.Dir, "healthz", "healthy*")))) != 1 {
		t.Error("there is no health file")
	}
	if status := scaler.Stop(); status != 0 {
		t.Errorf("exit status %d after SIGTERM", status)
	}
	for text, want := range map[string]bool{"does not exist (MISSING)": true, "has been deleted": true, fakesemp.Password: false} {
		if strings.Contains(scaler.Output(), text) != want {
			t.Errorf("%q in the log: want %v", text, want)
		}
	}
}
