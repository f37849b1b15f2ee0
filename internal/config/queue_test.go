package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/config"
)

const (
	sourceServers = `rabbitmqServers: {main: {url: "http://127.0.0.1:1", username: u, password: p, pollingInterval: 3s}}
prometheusServers: {a: {url: "http://127.0.0.1:2"}, b: {url: "http://127.0.0.1:3", pollingInterval: 20s}}
`
	ordersURL   = "https://sqs.eu-west-1.amazonaws.com/123456789012/orders"
	ordersQueue = "{sqs: {queueUrl: '" + ordersURL + "'}}"
	jobsMetric  = "cloudwatch: {namespace: Shop, metricName: Jobs, statistic: Sum"
)

func withSources(keys, targets string) string {
	return fmt.Sprintf("%secsServiceConfig:\n- {ecsCluster: c, ecsService: s, %s, scalerBehaviorConfig: {maxReplicaCount: 9, %s}}\n", sourceServers, keys, targets)
}

func TestEachMistakeInASourceIsToldOnce(t *testing.T) {
	queue := func(entry string) string { return withSources("queues: ["+entry+"]", "messageCountTarget: 5") }
	metric := func(entry string) string { return withSources("metrics: ["+entry+"]", "") }
	sqs := func(url string) string { return queue("{sqs: {queueUrl: '" + url + "'}}") }
	rabbit := queue("{rabbitmq: {queueName: q}}")
	for want, file := range map[string]string{
		"is an ARN":                       sqs("arn:aws:sqs:eu-west-1:123456789012:orders"),
		"is not a queue's URL":            sqs("orders"),
		"the account's 12 digits":         sqs("https://sqs.eu-west-1.amazonaws.com/orders"),
		"does not end in a queue's name":  sqs(ordersURL + ".FIFO"),
		"the queue's URL is in eu-west-1": queue("{sqs: {queueUrl: '" + ordersURL + "', region: us-east-1}}"),
		"count double":                    queue(ordersQueue + ", {sqs: {queueUrl: 'https://eu-west-1.queue.amazonaws.com/123456789012/orders/'}}"),
		"did you mean rabbitmq":           queue("{rabbitMQ: {queueName: q}}"),
		"cannot be used with sqs":         queue("{sqs: {queueUrl: '" + ordersURL + "'}, rabbitmq: {queueName: q}}"),
		"has no values":                   queue("{sqs: {queueUrl: }}"),
		"is percent-encoded":              queue("{rabbitmq: {queueName: q, vhost: '%2f'}}"),
		`"eu" is not under rabbitmq`:      queue("{rabbitmq: {queueName: q, server: eu}}"),
		"has no server":                   rabbit[strings.Index(rabbit, "\n")+1:],
		"has no login":                    strings.Replace(rabbit, "username: u, password: p,", "", 1),
		"ends in /api,":                   strings.Replace(rabbit, ":1", ":1/api/", 1),
		`name one of ["a" "b"]`:           queue("{prometheus: {query: up}}"),
		"is not a statistic":              queue("{" + jobsMetric + "mary}}"),
		"whole minutes":                   queue("{" + jobsMetric + ", period: 90}}"),
		"must have 1 to 1024":             queue("{" + jobsMetric + ", dimensions: {A: b, Queue: ''}}}"),
		"size in bytes":                   withSources("queues: ["+ordersQueue+"]", "messageSpoolUsageTarget: 1"),
		"reports no rate":                 withSources("queues: [{"+jobsMetric+"}}]", "messageReceiveRateTarget: 1"),
		"maxMessageWait: needs a queue":   withSources("metrics: [{name: m, target: 1, "+jobsMetric+"}}]", "maxMessageWait: 30s"),
		"queueName, queues, metrics":      withSources("region: eu-west-1", "messageCountTarget: 1"),
		"must be above 0":                 metric("{name: m, target: 0, " + jobsMetric + "}}"),
		"built-in signal":                 metric("{name: messageCount, target: 1, " + jobsMetric + "}}"),
		"one of: cloudwatch, prometheus":  metric("{name: m, target: 1}"),
	} {
		if _, err := config.Parse("f.yaml", []byte(file)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want one mistake with %q, got: %v", want, err)
		}
	}
}

func TestAQueueIsReadInItsOwnRegionAsItsServicesRole(t *testing.T) {
	const role = "arn:aws:iam::210987654321:role/spillway"
	for host, region := range map[string]string{
		"sqs.eu-west-1.amazonaws.com":                     "eu-west-1",
		"SQS.EU-WEST-1.api.aws":                           "eu-west-1",
		"sqs-fips.us-gov-west-1.amazonaws.com":            "us-gov-west-1",
		"sqs.cn-north-1.amazonaws.com.cn":                 "cn-north-1",
		"vpce-0a1b-c2d3.sqs.us-west-2.vpce.amazonaws.com": "us-west-2",
		"ap-south-1.queue.amazonaws.com":                  "ap-south-1",
		"queue.amazonaws.com":                             "us-east-1",
		"127.0.0.1:5000":                                  "sa-east-1",
	} {
		c := parse(t, withSources("region: sa-east-1, roleArn: '"+role+"', queues: [{sqs: {queueUrl: 'https://"+host+"/012345678901/a.fifo'}}]", "maxMessageWait: 1m"))
		if q := c.Services[0].Queues[0].SQS; q.Account != (config.Account{Region: region, RoleARN: role}) || q.URL.Owner != "012345678901" || q.URL.Name != "a.fifo" {
			t.Errorf("%s: got %+v, want the region %s", host, q, region)
		}
	}
}

func TestAServiceIsDecidedAsOftenAsItsFastestSource(t *testing.T) {
	const metrics = "metrics: [{name: m, target: 1, prometheus: {server: b, query: up}}]"
	for file, want := range map[string]time.Duration{
		withSources(metrics, ""): 20 * time.Second,
		withSources(metrics+", queues: [{rabbitmq: {queueName: q}}]", "maxMessageWait: 1m"): 3 * time.Second,
	} {
		if c := parse(t, file); c.Policy(&c.Services[0]).Interval != want {
			t.Errorf("the interval is %s, want %s for:\n%s", c.Policy(&c.Services[0]).Interval, want, file)
		}
	}
}

func FuzzQueueURL(f *testing.F) {
	f.Add(ordersURL + ".fifo/")
	f.Add("http://[::1]:5000/123456789012/%61")
	f.Fuzz(func(t *testing.T, text string) {
		var first, again config.QueueURL
		if first.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(first.Text)) != nil || again != first || strings.ContainsAny(first.Name, "*?:/")) {
			t.Errorf("%q reads as %+v, and that as %+v", text, first, again)
		}
	})
}
