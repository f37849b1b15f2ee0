// Package fakedynamodb simulates DynamoDB's GetItem, PutItem, UpdateItem and DeleteItem
// on tables whose only key is the string "id".
//
// Where DynamoDB promises little, the fake gives the least: a read that is not consistent
// misses a write made in the last second, and an item past its TTL is never removed.
package fakedynamodb

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/spillway/spillway/internal/sandbox"
)

const (
	keyName   = "id"
	maxKey    = 2048
	maxItem   = 400 << 10
	writeUnit = 1 << 10
	readUnit  = 4 << 10
	staleFor  = time.Second
)

// DynamoDB is the service.
type DynamoDB struct {
	mu     sync.Mutex
	tables map[string]*Table
}

// Limits slow a table down. Zero means no limit.
type Limits struct {
	WriteUnits, ReadUnits int           // each second; a new on-demand table has 4,000 and 12,000
	Latency               time.Duration // of each call: half before it takes effect, half after
}

// Usage is the capacity that a table's calls have consumed.
type Usage struct {
	WriteUnits, ReadUnits int
	Throttled             int // calls refused
}

// A Table holds items.
type Table struct {
	ARN string

	mu            sync.Mutex
	rows          map[string]row
	latency       time.Duration
	writes, reads *rate.Limiter
	usage         Usage
}

type row struct {
	item, before Item
	written      time.Time
}

// New adds the service, with no tables, to an endpoint.
func New(aws *sandbox.AWS) *DynamoDB {
	db := &DynamoDB{tables: map[string]*Table{}}
	db.serve(aws, "GetItem", (*Table).get)
	db.serve(aws, "PutItem", (*Table).put)
	db.serve(aws, "UpdateItem", (*Table).update)
	db.serve(aws, "DeleteItem", (*Table).delete)
	return db
}

// CreateTable adds an empty table with no limits.
func (db *DynamoDB) CreateTable(name string) *Table {
	t := &Table{ARN: arn(name), rows: map[string]row{}}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.tables[t.ARN] = t
	return t
}

func arn(table string) string {
	if strings.HasPrefix(table, "arn:") {
		return table
	}
	return "arn:aws:dynamodb:" + sandbox.Region + ":" + sandbox.Account + ":table/" + table
}

// Limit replaces the table's limits.
func (t *Table) Limit(l Limits) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latency, t.writes, t.reads = l.Latency, bucket(l.WriteUnits), bucket(l.ReadUnits)
}

func bucket(perSecond int) *rate.Limiter {
	if perSecond == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(perSecond), perSecond)
}

// Usage is the total so far.
func (t *Table) Usage() Usage {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.usage
}

// Items returns a copy of the table, sorted by key.
func (t *Table) Items() []Item {
	t.mu.Lock()
	defer t.mu.Unlock()
	var items []Item
	for _, key := range slices.Sorted(maps.Keys(t.rows)) {
		if item := t.rows[key].item; item != nil {
			items = append(items, maps.Clone(item))
		}
	}
	return items
}

// Set stores an item with no checks.
func (t *Table) Set(item Item) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows[*item[keyName].S] = row{item: maps.Clone(item)}
}

type request struct {
	expressions
	TableName                           string
	Key, Item                           Item
	ConsistentRead                      bool
	ReturnValues                        string
	ReturnValuesOnConditionCheckFailure string
}

type reply struct {
	Item       Item `json:",omitempty"`
	Attributes Item `json:",omitempty"`
}

func (db *DynamoDB) serve(aws *sandbox.AWS, operation string, do func(*Table, request) (reply, error)) {
	sandbox.JSON(aws, "dynamodb:"+operation, func(call *sandbox.Call, in request) (reply, error) {
		if err := call.Authorize(arn(in.TableName)); err != nil {
			return reply{}, err
		}
		db.mu.Lock()
		t := db.tables[arn(in.TableName)]
		db.mu.Unlock()
		if t == nil {
			return reply{}, &sandbox.Error{Code: "ResourceNotFoundException", Message: "Requested resource not found"}
		}
		t.mu.Lock()
		half := t.latency / 2
		t.mu.Unlock()

		// A request that is on its way takes effect even if the caller hangs up.
		time.Sleep(half)
		defer time.Sleep(half)
		t.mu.Lock()
		defer t.mu.Unlock()
		return do(t, in)
	})
}

func invalid(message string) error {
	return &sandbox.Error{Code: "ValidationException", Message: message}
}

func keyOf(key Item) (string, error) {
	id := key[keyName].S
	switch {
	case id == nil || len(key) != 1:
		return "", invalid("The provided key element does not match the schema")
	case *id == "" || len(*id) > maxKey:
		return "", invalid("The size of the partition key must be from 1 to 2048 bytes")
	}
	return *id, nil
}

// charge admits a call while the bucket is not in debt, so that an item larger than it can pass.
func (t *Table) charge(bucket *rate.Limiter, total *int, size, unit int) error {
	units := max(1, (size+unit-1)/unit)
	if bucket != nil {
		if bucket.Tokens() < 1 {
			t.usage.Throttled++
			return &sandbox.Error{Code: "ProvisionedThroughputExceededException", Message: "The level of configured provisioned throughput for the table was exceeded"}
		}
		for left := units; left > 0; left -= bucket.Burst() {
			bucket.ReserveN(time.Now(), min(left, bucket.Burst()))
		}
	}
	*total += units
	return nil
}

func (t *Table) get(in request) (reply, error) {
	key, err := keyOf(in.Key)
	if err != nil {
		return reply{}, err
	}
	row := t.rows[key]
	item := row.item
	if !in.ConsistentRead && time.Since(row.written) < staleFor {
		item = row.before
	}
	return reply{Item: item}, t.charge(t.reads, &t.usage.ReadUnits, item.size(), readUnit)
}

func (t *Table) put(in request) (reply, error) {
	in.Key = Item{keyName: in.Item[keyName]}
	return t.write(in, func(Item) Item { return in.Item }, "ALL_OLD")
}

func (t *Table) update(in request) (reply, error) {
	return t.write(in, func(updated Item) Item {
		maps.Copy(updated, in.Key)
		return updated
	}, "ALL_OLD", "ALL_NEW")
}

func (t *Table) delete(in request) (reply, error) {
	return t.write(in, func(Item) Item { return nil }, "ALL_OLD")
}

func (t *Table) write(in request, result func(updated Item) Item, returns ...string) (reply, error) {
	key, err := keyOf(in.Key)
	if err != nil {
		return reply{}, err
	}
	if !slices.Contains(append(returns, "", "NONE"), in.ReturnValues) {
		return reply{}, invalid("ReturnValues is invalid here, or the sandbox lacks it: " + in.ReturnValues)
	}
	if err := in.Item.validate(); err != nil {
		return reply{}, err
	}
	old := t.rows[key].item
	holds, updated, err := in.evaluate(old)
	if err != nil {
		return reply{}, err
	}
	item := result(updated)
	if item.size() > maxItem {
		return reply{}, invalid("Item size has exceeded the maximum allowed size")
	}
	// A write that fails its condition is charged too.
	if err := t.charge(t.writes, &t.usage.WriteUnits, max(old.size(), item.size()), writeUnit); err != nil {
		return reply{}, err
	}
	if !holds {
		return reply{}, conditionFailed(in, old)
	}
	t.rows[key] = row{item: item, before: old, written: time.Now()}
	return reply{Attributes: map[string]Item{"ALL_OLD": old, "ALL_NEW": item}[in.ReturnValues]}, nil
}

func conditionFailed(in request, old Item) error {
	e := &sandbox.Error{Code: "ConditionalCheckFailedException", Message: "The conditional request failed"}
	if in.ReturnValuesOnConditionCheckFailure == "ALL_OLD" {
		e.Body, _ = json.Marshal(struct { // strings and bytes always marshal
			Type    string `json:"__type"`
			Message string `json:"message"`
			Item    Item   `json:",omitempty"`
		}{"com.amazonaws.dynamodb.v20120810#" + e.Code, e.Message, old})
	}
	return e
}
