package lease

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"maps"
	"slices"
)

// A journal is a series of gzip members that hold lines. The first has every entry, and each
// later one has what one save changed.
type line struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"` // absent: the entry was removed
}

// A digest tells which entries have changed, without keeping a copy of them.
type digest map[string]uint64

// encodeChanges returns the member that turns before into entries, or nil if they are the same.
func encodeChanges[T any](seed maphash.Seed, before digest, entries map[string]T) ([]byte, digest, error) {
	var (
		member bytes.Buffer
		zipper = gzip.NewWriter(&member) // allocates nothing large until it is written to
		lines  = json.NewEncoder(zipper)
		after  = make(digest, len(entries))
	)
	// Neighbours in this order share prefixes, which compress.
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		value, err := json.Marshal(entries[key])
		if err != nil {
			return nil, nil, err
		}
		after[key] = maphash.Bytes(seed, value)
		if old, ok := before[key]; !ok || old != after[key] {
			_ = lines.Encode(line{key, value}) // valid JSON, into memory
		}
	}
	for key := range before {
		if _, ok := after[key]; !ok {
			_ = lines.Encode(line{Key: key})
		}
	}
	if member.Len() == 0 {
		return nil, after, nil
	}
	err := zipper.Close()
	return member.Bytes(), after, err
}

func decodeJournal[T any](seed maphash.Seed, journal []byte) (map[string]T, digest, error) {
	entries, sums := map[string]T{}, digest{}
	if len(journal) == 0 {
		return entries, sums, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(journal))
	if err != nil {
		return nil, nil, err
	}
	for lines := json.NewDecoder(unzipped); ; {
		var l line
		if err := lines.Decode(&l); errors.Is(err, io.EOF) {
			return entries, sums, nil
		} else if err != nil {
			return nil, nil, err
		}
		if l.Value == nil {
			delete(entries, l.Key)
			delete(sums, l.Key)
			continue
		}
		var value T
		if err := json.Unmarshal(l.Value, &value); err != nil {
			return nil, nil, err
		}
		entries[l.Key], sums[l.Key] = value, maphash.Bytes(seed, l.Value)
	}
}
