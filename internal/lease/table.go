package lease

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/spillway/spillway/internal/cloud"
)

// Client is the part of *dynamodb.Client that this package uses.
type Client interface {
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	UpdateItem(context.Context, *dynamodb.UpdateItemInput, ...func(*dynamodb.Options)) (*dynamodb.UpdateItemOutput, error)
}

type item = map[string]types.AttributeValue

// A table is one group's items.
type table struct {
	client      Client
	name, group string
}

// A leaseItem is read leniently: a damaged one is simply a lease that nobody renews.
type leaseItem struct {
	holder string // empty once released
	beat   string // new with each renewal
	term   int64
	leader Replica
	raw    item
}

// The kind comes first, so that no group's name can spell another group's key.
func (t table) leaseKey() string { return "lease/" + t.group }

func (t table) readLease(ctx context.Context) (leaseItem, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	it, err := t.get(ctx, t.leaseKey(), once)
	lease := leaseItem{holder: textOf(it["holder"]), beat: textOf(it["beat"]), raw: it}
	if lease.holder != "" {
		lease.leader = Replica{textOf(it["holderName"]), textOf(it["holderAddress"])}
	}
	if n, ok := it["term"].(*types.AttributeValueMemberN); ok {
		lease.term, _ = strconv.ParseInt(n.Value, 10, 40) // 40 bits fit a fence's 12 digits
	}
	return lease, err
}

// acquire succeeds only if the lease has not been renewed or taken since it was read.
func (t table) acquire(ctx context.Context, seen leaseItem, holder string, self Replica) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	condition, values := "attribute_not_exists(beat)", owner(holder, seen.term+1)
	if beat := seen.raw["beat"]; beat != nil {
		condition, values[":seen"] = "beat = :seen", beat
	}
	values[":beat"], values[":name"], values[":address"] = text(rand.Text()), text(self.Name), text(self.Address)
	const update = "SET holder = :holder, term = :term, beat = :beat, holderName = :name, holderAddress = :address REMOVE fence"
	_, err := t.updateLease(ctx, update, condition, values, once)
	return err
}

const isOwner = "holder = :holder AND term = :term"

func owner(holder string, term int64) item {
	return item{":holder": text(holder), ":term": &types.AttributeValueMemberN{Value: strconv.FormatInt(term, 10)}}
}

func (t table) renew(ctx context.Context, holder string, term int64) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	values := owner(holder, term)
	values[":beat"] = text(rand.Text())
	_, err := t.updateLease(ctx, "SET beat = :beat", isOwner, values, once)
	return err
}

func (t table) release(ctx context.Context, holder string, term int64) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	_, err := t.updateLease(ctx, "REMOVE holder", isOwner, owner(holder, term))
	return err
}

// once turns the SDK's retries off. The election has its own, and a beat that was written
// twice could make a standby think that the lease had stood still in between.
func once(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} }

//nolint:unparam // Load reads the item, through a generic type that the linter does not follow
func (t table) updateLease(ctx context.Context, update, condition string, values item, options ...func(*dynamodb.Options)) (item, error) {
	out, err := t.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &t.name, Key: item{"id": text(t.leaseKey())}, ReturnValues: types.ReturnValueAllNew,
		UpdateExpression: &update, ConditionExpression: &condition, ExpressionAttributeValues: values,
	}, options...)
	if err != nil {
		return nil, t.wrap("update", err)
	}
	return out.Attributes, nil
}

func (t table) get(ctx context.Context, key string, options ...func(*dynamodb.Options)) (item, error) {
	out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: item{"id": text(key)}, ConsistentRead: new(true)}, options...)
	if err != nil {
		return nil, t.wrap("read", err)
	}
	return out.Item, nil
}

// notOvertaken admits a write, and the SDK's retries of it, unless a later one has landed.
const notOvertaken = "(attribute_not_exists(fence) OR fence <= :fence)"

func (t table) put(ctx context.Context, key, fence string, it item) error {
	it["id"], it["fence"] = text(key), text(fence)
	_, err := t.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &t.name, Item: it, ConditionExpression: new(notOvertaken), ExpressionAttributeValues: item{":fence": text(fence)},
	})
	return t.wrap("write", err)
}

func (t table) wrap(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s table %s: %w", verb, t.name, cloud.Brief(err))
}

// refused reports a write whose condition was false.
func refused(err error) bool {
	return cloud.Code(err) == "ConditionalCheckFailedException"
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func textOf(v types.AttributeValue) string {
	if s, ok := v.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}
