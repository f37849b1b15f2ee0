package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"
)

const (
	partSize = 256 << 10
	// A journal is rewritten when it has this many parts, or has doubled in size, so that
	// a new leader reads it quickly.
	rewriteAt = 128
	// maxParts is far above any journal that we write. It bounds what a damaged manifest can ask for.
	maxParts   = 4096
	storeLimit = time.Minute
)

// A manifest says which items hold the journal. It lives in the lease's own item, so only the
// holder can change it, and a save takes effect in that one write or not at all.
//
// A save never writes to an item that the manifest lists. It adds parts at the end, or starts
// again in the other of two banks. Items are reused, so none is ever deleted.
type manifest struct {
	envelope
	Name  string `json:"name"` // random; state that was set aside keeps its items by keeping its name
	Bank  int    `json:"bank"`
	Parts int    `json:"parts"`
	Bytes int    `json:"bytes"`
	First int    `json:"first"` // bytes in the first member
}

func (m manifest) key(group string, part int) string {
	return fmt.Sprintf("state/%s/%d/%d/%s", m.Name, m.Bank, part, group)
}

// add chains the checksum, so that a save needs none of the earlier parts.
func (m *manifest) add(part []byte) {
	m.SHA256 = checksum(append([]byte(m.SHA256), part...))
	m.Parts++
	m.Bytes += len(part)
}

func newManifest(name string, bank int) manifest {
	return manifest{envelope: envelope{Format: format}, Name: name, Bank: bank}
}

func randomName() string { return rand.Text()[:12] }

type shared[T any] struct {
	term  *Term
	table table
	seed  maphash.Seed

	manifest manifest
	sums     digest // nil until loaded
	unsure   bool   // the table may have the manifest before this one
}

// Shared returns the group's state in the lease table. It can be used while the term is held,
// which includes a clean stop; after that every call fails with the cause of the term's end.
func Shared[T any](term *Term) Store[T] {
	return &shared[T]{term: term, table: term.elector.table, seed: maphash.MakeSeed()}
}

// begin bounds a call by a time limit and by the lease.
func (s *shared[T]) begin(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, storeLimit)
	stop := context.AfterFunc(s.term.held, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// fenced changes the lease's item if this term holds it, and shuts out every earlier write
// that is still on its way.
func (s *shared[T]) fenced(ctx context.Context, update string, state types.AttributeValue) (item, error) {
	if !s.term.Held() {
		return nil, context.Cause(s.term.held)
	}
	values := owner(s.term.elector.id, s.term.number)
	values[":fence"] = text(s.term.fence())
	if state != nil {
		values[":state"] = state
	}
	it, err := s.table.updateLease(ctx, "SET fence = :fence"+update, isOwner+" AND "+notOvertaken, values)
	if refused(err) {
		s.term.superseded()
		return nil, context.Cause(s.term.held)
	}
	return it, err
}

func (s *shared[T]) put(ctx context.Context, key string, it item) error {
	if !s.term.Held() {
		return context.Cause(s.term.held)
	}
	return s.table.put(ctx, key, s.term.fence(), it)
}

func (s *shared[T]) Load(ctx context.Context) (map[string]T, error) {
	ctx, done := s.begin(ctx)
	defer done()
	s.sums, s.unsure = nil, false
	lease, err := s.fenced(ctx, "", nil)
	if err != nil {
		return nil, err
	}
	stored := lease["manifest"]
	if stored == nil {
		return s.startAfresh(), nil
	}
	m, damage := parseManifest(textOf(stored))
	if damage != nil {
		return s.setAside(ctx, stored, damage)
	}
	parts, err := s.fetch(ctx, m)
	if err != nil {
		return nil, err
	}
	var found manifest
	for _, part := range parts {
		found.add(part)
	}
	if found.SHA256 != m.SHA256 {
		return s.setAside(ctx, stored, errChecksum)
	}
	entries, sums, damage := decodeJournal[T](s.seed, slices.Concat(parts...))
	if damage != nil {
		return s.setAside(ctx, stored, damage)
	}
	s.manifest, s.sums = m, sums
	return entries, nil
}

func parseManifest(stored string) (m manifest, err error) {
	err = json.Unmarshal([]byte(stored), &m)
	if err = m.check(err); err == nil && (m.Parts < 0 || m.Parts > maxParts || m.Bank&^1 != 0 || len(m.Name) > 64) {
		err = errors.New("its manifest makes no sense")
	}
	return m, err
}

// fetch leaves a missing part empty, for the checksum to find.
func (s *shared[T]) fetch(ctx context.Context, m manifest) ([][]byte, error) {
	parts := make([][]byte, m.Parts)
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(8)
	for i := range parts {
		readers.Go(func() error {
			it, err := s.table.get(ctx, m.key(s.table.group, i))
			if data, ok := it["data"].(*types.AttributeValueMemberB); ok {
				parts[i] = data.Value
			}
			return err
		})
	}
	return parts, readers.Wait()
}

func (s *shared[T]) startAfresh() map[string]T {
	s.manifest, s.sums = newManifest(randomName(), 0), digest{}
	return map[string]T{}
}

func (s *shared[T]) setAside(ctx context.Context, stored types.AttributeValue, damage error) (map[string]T, error) {
	key := "aside/" + checksum([]byte(textOf(stored)))[:12] + "/" + s.table.group
	err := s.put(ctx, key, item{"manifest": stored, "reason": text(damage.Error())})
	if err == nil {
		_, err = s.fenced(ctx, " REMOVE manifest", nil)
	}
	if err != nil {
		return nil, fmt.Errorf("the saved state cannot be used (%w), nor set aside: %w", damage, err)
	}
	return s.startAfresh(), &SetAsideError{damage, fmt.Sprintf("the item %s of table %s", key, s.table.name)}
}

func (s *shared[T]) Save(ctx context.Context, entries map[string]T) error {
	if s.sums == nil {
		return errNotLoaded
	}
	ctx, done := s.begin(ctx)
	defer done()
	// Until we know which manifest the table has, we cannot know which items are free.
	if s.unsure {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	member, sums, err := encodeChanges(s.seed, s.sums, entries)
	if err != nil || member == nil {
		return err
	}
	next := s.manifest
	if next.Parts >= rewriteAt || next.Parts > 0 && next.Bytes+len(member) > max(2*next.First, partSize) {
		next = newManifest(next.Name, 1-next.Bank)
		if member, _, err = encodeChanges(s.seed, nil, entries); err != nil {
			return err
		}
	}
	err = s.append(ctx, &next, member)
	if refused(err) {
		// A later term wrote there. Either this one is over, which the commit will show, or
		// someone has set the term number back, and only new items will take our writes.
		next = newManifest(randomName(), 0)
		if member, _, err = encodeChanges(s.seed, nil, entries); err == nil {
			err = s.append(ctx, &next, member)
		}
	}
	if err != nil {
		return err
	}
	s.manifest, s.sums = next, sums
	return s.commit(ctx)
}

func (s *shared[T]) append(ctx context.Context, m *manifest, member []byte) error {
	if m.Parts == 0 {
		m.First = len(member)
	}
	for part := range slices.Chunk(member, partSize) {
		if err := s.put(ctx, m.key(s.table.group, m.Parts), item{"data": &types.AttributeValueMemberB{Value: part}}); err != nil {
			return err
		}
		m.add(part)
	}
	return nil
}

func (s *shared[T]) commit(ctx context.Context) error {
	encoded, _ := json.Marshal(s.manifest) // strings and numbers always marshal
	_, err := s.fenced(ctx, ", manifest = :state", text(string(encoded)))
	s.unsure = err != nil
	return err
}
