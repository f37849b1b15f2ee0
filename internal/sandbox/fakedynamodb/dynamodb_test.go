package fakedynamodb

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/sandbox"
)

func TestThroughTheSDK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endpoint := sandbox.NewAWS()
		table := New(endpoint).CreateTable("things")
		client := dynamodb.NewFromConfig(endpoint.Config(), func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} })
		ctx, name := t.Context(), new("things")
		key := map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: "k"}}
		put := func(size int) error {
			filler := &types.AttributeValueMemberS{Value: strings.Repeat("x", size-len("id"+"k"+"v"))}
			_, err := client.PutItem(ctx, &dynamodb.PutItemInput{TableName: name, Item: map[string]types.AttributeValue{"id": key["id"], "v": filler}})
			return err
		}
		found := func(consistent bool) bool {
			out, err := client.GetItem(ctx, &dynamodb.GetItemInput{TableName: name, Key: key, ConsistentRead: &consistent})
			if err != nil {
				t.Fatal(err)
			}
			return out.Item != nil
		}
		want := func(what string, ok bool) {
			t.Helper()
			if !ok {
				t.Fatal(what)
			}
		}

		want("400 KB and a byte is refused", cloud.Code(put(400<<10+1)) == "ValidationException")
		want("400 KB fits", put(400<<10) == nil)
		want("only a consistent read sees it at once", found(true) && !found(false))
		time.Sleep(time.Second)
		want("any read sees it later", found(false))

		remove := &dynamodb.DeleteItemInput{
			TableName: name, Key: key, ConditionExpression: new("attribute_not_exists(v)"), ReturnValuesOnConditionCheckFailure: "ALL_OLD",
		}
		_, err := client.DeleteItem(ctx, remove)
		refusal, ok := errors.AsType[*types.ConditionalCheckFailedException](err)
		want("a failed condition returns the item, and is charged", ok && len(refusal.Item) == 2 && table.Usage().WriteUnits == 800)
		remove.ConditionExpression = nil
		_, err = client.DeleteItem(ctx, remove)
		want("delete", err == nil && !found(true))
		out, err := client.UpdateItem(ctx, &dynamodb.UpdateItemInput{TableName: &table.ARN, Key: key, UpdateExpression: new("SET v = if_not_exists(v, id) REMOVE w")})
		want("an update cannot read a key that is not stored yet", out == nil && cloud.Code(err) == "ValidationException")
		out, err = client.UpdateItem(ctx, &dynamodb.UpdateItemInput{TableName: name, Key: key, UpdateExpression: new("REMOVE w"), ReturnValues: "ALL_NEW"})
		want("an update creates the item", err == nil && len(out.Attributes) == 1)

		table.Limit(Limits{WriteUnits: 10, Latency: 10 * time.Millisecond})
		start := time.Now()
		want("a large write leaves a debt", put(30<<10) == nil && cloud.Throttled(put(10)))
		want("latency", time.Since(start) == 20*time.Millisecond)
		time.Sleep(2100 * time.Millisecond)
		want("the debt is paid off", put(10) == nil)

		name = new("other")
		want("unknown table", cloud.Code(put(10)) == "ResourceNotFoundException")
	})
}
