package sources_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/sandbox"
)

func TestSQS(t *testing.T) {
	t.Parallel()
	ctx, moto := t.Context(), programs.Moto(t)
	w := newWorld(t, "aws: {sqsInterval: 1s}")
	w.env = append(w.env, "AWS_ENDPOINT_URL_SQS="+moto)
	client := sqs.NewFromConfig(sandbox.Config(moto))
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	standard, fifo := moto+"/"+sandbox.Account+"/orders", moto+"/"+sandbox.Account+"/mail.fifo"
	must(client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("orders")}))
	must(client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("mail.fifo"), Attributes: map[string]string{"FifoQueue": "true"}}))
	for _, delay := range []int32{0, 0, 0, 0, 0, 900, 900} {
		must(client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &standard, MessageBody: new("job"), DelaySeconds: delay}))
	}
	must(client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &standard, MaxNumberOfMessages: 2, VisibilityTimeout: 900}))
	must(client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &fifo, MessageBody: new("job"), MessageGroupId: new("g"), MessageDeduplicationId: new("1")}))

	both, bothEntry := w.service("queues: [{sqs: {queueUrl: '"+standard+"'}}, {sqs: {queueUrl: '"+fifo+"'}}]", "messageCountTarget: 1")
	delayed, delayedEntry := w.service("queues: [{sqs: {queueUrl: '"+standard+"', includeDelayed: true}}]", "messageCountTarget: 1")
	waiting, waitingEntry := w.service("queues: [{sqs: {queueUrl: '"+fifo+"'}}]", "maxMessageWait: 30s")
	_, missingEntry := w.service("queues: [{sqs: {queueUrl: '"+standard+"-gone'}}]", "messageCountTarget: 1")
	entries := bothEntry + delayedEntry + waitingEntry + missingEntry
	w.wantRows(entries, `ok .*/orders +5 messages`, `ok .*/orders \(2\) +7 messages`, `ok .*/mail.fifo +1 messages`, `FAILED .*-gone +there is no such queue`)

	programs.Start(t, w.command(entries, "run"))
	w.await(both, 6)
	w.await(delayed, 7)
	programs.Await(t, "a task for the one message", func() bool { return waiting.Desired() > 0 })

	must(client.PurgeQueue(ctx, &sqs.PurgeQueueInput{QueueUrl: &standard}))
	must(client.PurgeQueue(ctx, &sqs.PurgeQueueInput{QueueUrl: &fifo}))
	emptied := time.Now()
	w.await(both, 0)
	if first := both.Updates()[1].Time.Sub(emptied); first < 50*time.Second {
		t.Errorf("scaled in after %s, before the counts could have settled", first)
	}
	w.await(delayed, 0)
	w.await(waiting, 0)
}
