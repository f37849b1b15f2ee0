package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"
)

// Client is the part of *dynamodb.Client that a store uses.
type Client interface {
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
}

const (
	// keptWrites is how many of its latest writes an item names.
	keptWrites = 8
	// unknownVersion matches no item, so a write that expects it learns the current one.
	unknownVersion = -1
)

var errInDoubt = errors.New("session: the reply to a write was lost, and too many writes followed to tell whether it was stored")

// A change is one write, with what its author had read.
type change struct {
	base, next record
	token      string // finds this write among an item's writes when the reply was lost
	sends      int    // requests that may have stored it
}

func newChange(base record, values values) change {
	c := change{base: base, next: base, token: rand.Text()[:10]}
	c.next.values = values
	return c
}

// rebase puts the change on top of a newer session, if they touch different keys.
func (c *change) rebase(current record) error {
	if !current.alive() {
		return ErrEnded
	}
	merged := maps.Clone(current.values)
	for key, mine := range c.next.values {
		// Equal results conflict too: two requests that add one to a count agree, and lose one.
		if before := c.base.values[key]; mine != before {
			if current.values[key] != before {
				return ErrConflict
			}
			merged[key] = mine
		}
	}
	for key, before := range c.base.values {
		if _, kept := c.next.values[key]; !kept {
			if theirs, ok := current.values[key]; ok && theirs != before {
				return ErrConflict
			}
			delete(merged, key)
		}
	}
	next := current
	next.values = merged
	if c.next.expires != c.base.expires {
		next.expires = c.next.expires
	}
	if !sameAge(c.next.maxAge, c.base.maxAge) {
		next.expires, next.maxAge = c.next.expires, c.next.maxAge
	} else if !sameAge(current.maxAge, c.base.maxAge) {
		next.expires = current.expires
	}
	c.base, c.next, c.sends = current, next, 0
	return nil
}

func sameAge(a, b *int) bool { return a == b || a != nil && b != nil && *a == *b }

type table struct {
	client Client
	name   string
}

// get returns the zero record for a session that is missing, expired or ended.
func (t table) get(ctx context.Context, key string) (record, error) {
	out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: item{"id": text(key)}, ConsistentRead: new(true)})
	if err != nil {
		return record{}, fmt.Errorf("session: read from table %s: %w", t.name, err)
	}
	r, err := parseItem(out.Item)
	if !r.alive() {
		r = record{}
	}
	return r, err
}

// commit stores the change, merging it with any that came first. It leaves the result in c.next.
func (t table) commit(ctx context.Context, key string, c *change) error {
	return t.swap(ctx, key, c, func() (record, error) {
		c.next.version = c.base.version + 1
		c.next.writes = append([]string{c.token}, c.base.writes[:min(len(c.base.writes), keptWrites-1)]...)
		return c.next, nil
	})
}

// retire ends a session once copyOver has put its newest values elsewhere.
func (t table) retire(ctx context.Context, key string, c *change, copyOver func() error) error {
	return t.swap(ctx, key, c, func() (record, error) { return tombstone(c.token), copyOver() })
}

// swap replaces the version that c is based on with what prepare returns.
func (t table) swap(ctx context.Context, key string, c *change, prepare func() (record, error)) error {
	for {
		next, err := prepare()
		if err != nil {
			return err
		}
		if next.size() > maxItemSize {
			return ErrTooLarge
		}
		in := &dynamodb.PutItemInput{
			TableName: &t.name, Item: next.item(key),
			ConditionExpression:                 new("attribute_not_exists(id)"),
			ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
		}
		if c.base.version != 0 {
			in.ConditionExpression = new("version = :version AND expires > :now")
			in.ExpressionAttributeValues = item{":version": number(c.base.version), ":now": number(time.Now().Unix())}
		}
		_, err = t.client.PutItem(ctx, in, countSends(&c.sends))
		refusal, refused := errors.AsType[*types.ConditionalCheckFailedException](err)
		if !refused {
			return t.writeError(err)
		}
		current, err := parseItem(refusal.Item)
		if refusal.Item == nil { // gone, or an emulator that does not return it
			current, err = t.get(ctx, key)
		}
		switch {
		case err != nil:
			return err
		case slices.Contains(current.writes, c.token):
			return nil
		case c.sends > 1 && c.base.version != unknownVersion && current.version-c.base.version > keptWrites:
			return errInDoubt
		}
		if err := c.rebase(current); err != nil {
			return err
		}
	}
}

// countSends counts the SDK's attempts, which its errors do not tell.
func countSends(n *int) func(*dynamodb.Options) {
	count := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		*n++
		return next.HandleFinalize(ctx, in)
	}
	return dynamodb.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("CountSends", count), middleware.After)
	})
}

// end logs a session out, whatever its version.
func (t table) end(ctx context.Context, key string) error {
	_, err := t.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &t.name, Item: tombstone().item(key)})
	return t.writeError(err)
}

func (t table) writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("session: write to table %s: %w", t.name, err)
}
