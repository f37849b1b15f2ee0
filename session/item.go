package session

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

const (
	format      = 1
	maxItemSize = 400 << 10
	// itemOverhead is at least the size of all that an item has besides its values.
	itemOverhead = 256
	// tombstoneLife outlasts any request to create the session that is still on its way.
	tombstoneLife = time.Hour
)

type item = map[string]types.AttributeValue

// A record is a session as the table has it. The zero record is no session.
type record struct {
	version int64
	writes  []string // tokens of the latest writes, newest first
	expires int64    // Unix seconds
	maxAge  *int     // set where the session has a lifetime of its own
	values  values
	ended   bool
}

func (r record) alive() bool { return !r.ended && r.expires > time.Now().Unix() }

func tombstone(writes ...string) record {
	return record{ended: true, writes: writes, expires: time.Now().Add(tombstoneLife).Unix()}
}

// itemKey hides the ID from readers of the table. The name keeps one cookie's session from
// being presented as another's.
func itemKey(name, id string) string {
	sum := sha256.Sum256([]byte(name + "=" + id))
	return hex.EncodeToString(sum[:])
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

// size is an upper bound on the item's size in bytes.
func (r record) size() int {
	data, goTypes := r.values.objects()
	return itemOverhead + len(data) + len(goTypes)
}

func (r record) item(key string) item {
	it := item{"id": text(key), "format": number(format), "expires": number(r.expires)}
	if len(r.writes) > 0 {
		it["writes"] = text(strings.Join(r.writes, " "))
	}
	if r.ended {
		it["ended"] = &types.AttributeValueMemberBOOL{Value: true}
		return it
	}
	data, goTypes := r.values.objects()
	it["version"], it["data"] = number(r.version), text(data)
	if goTypes != "{}" {
		it["types"] = text(goTypes)
	}
	if r.maxAge != nil {
		it["maxAge"] = number(int64(*r.maxAge))
	}
	return it
}

// objects returns the JSON objects of the values and of their Go types.
func (v values) objects() (data, goTypes string) {
	var members, typed []string
	for _, key := range slices.Sorted(maps.Keys(v)) {
		name, _ := json.Marshal(key) // a string always marshals
		members = append(members, string(name)+":"+v[key].json)
		if v[key].goType != "" {
			typed = append(typed, string(name)+":"+v[key].goType)
		}
	}
	return "{" + strings.Join(members, ",") + "}", "{" + strings.Join(typed, ",") + "}"
}

func parseItem(it item) (record, error) {
	if len(it) == 0 {
		return record{}, nil
	}
	p := itemParser{item: it}
	if found := p.number("format"); p.err == nil && found != format {
		return record{}, fmt.Errorf("%w: it has format %d, and this release reads format %d", ErrUnreadable, found, format)
	}
	r := record{expires: p.number("expires")}
	if writes, ok := it["writes"].(*types.AttributeValueMemberS); ok {
		r.writes = strings.Fields(writes.Value)
	}
	if ended, ok := it["ended"].(*types.AttributeValueMemberBOOL); ok {
		r.ended = ended.Value
	}
	if r.alive() {
		r.version, r.values = p.number("version"), values{}
		if r.version == 0 {
			p.err = errors.Join(p.err, errors.New("versions start at 1"))
		}
		var goTypes map[string]json.RawMessage
		if it["types"] != nil {
			goTypes = p.object("types")
		}
		for key, raw := range p.object("data") {
			r.values[key] = value{string(raw), string(goTypes[key])}
		}
		if it["maxAge"] != nil {
			r.maxAge = new(int(p.number("maxAge")))
		}
	}
	if p.err != nil {
		return record{}, fmt.Errorf("%w: %w", ErrUnreadable, p.err)
	}
	return r, nil
}

// An itemParser collects mistakes. They never quote a value, which may be a secret.
type itemParser struct {
	item item
	err  error
}

func (p *itemParser) number(name string) int64 {
	if v, ok := p.item[name].(*types.AttributeValueMemberN); ok {
		if n, err := strconv.ParseInt(v.Value, 10, 64); err == nil && n >= 0 {
			return n
		}
	}
	p.err = errors.Join(p.err, fmt.Errorf("attribute %s is not a whole number", name))
	return 0
}

func (p *itemParser) object(name string) (members map[string]json.RawMessage) {
	if v, ok := p.item[name].(*types.AttributeValueMemberS); !ok || json.Unmarshal([]byte(v.Value), &members) != nil || members == nil {
		p.err = errors.Join(p.err, fmt.Errorf("attribute %s is not a JSON object in a string", name))
	}
	return members
}
