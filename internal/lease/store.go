package lease

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

// format is the version of what both stores write. A change that an older release would
// misread, in the envelope or in the caller's entries, needs a new one.
const format = 1

// A Store keeps named entries, such as one for each service, as JSON. Use it from one goroutine.
type Store[T any] interface {
	// Load returns the last complete save, or an empty map if there was none. With a
	// *SetAsideError the map is empty and the store is ready. With any other error nothing is
	// known, and Save refuses until a Load succeeds.
	Load(ctx context.Context) (map[string]T, error)
	// Save replaces all entries at once. It writes nothing if none has changed.
	Save(ctx context.Context, entries map[string]T) error
}

// A SetAsideError reports saved state that could not be used, and was kept under another name.
type SetAsideError struct {
	Cause error
	Where string
}

func (e *SetAsideError) Error() string {
	return fmt.Sprintf("the saved state cannot be used (%v); it is kept as %s", e.Cause, e.Where)
}

var (
	errNotLoaded = errors.New("the state has not been loaded, so saving could overwrite it")
	errChecksum  = errors.New("its checksum is wrong")
)

// An envelope heads what a store writes.
type envelope struct {
	Format int    `json:"format"`
	SHA256 string `json:"sha256"`
}

// A later format may not fit today's types, so its number is a better reason than parseErr.
func (e envelope) check(parseErr error) error {
	switch {
	case e.Format > format:
		return fmt.Errorf("a newer release wrote it, in format %d; this one reads format %d", e.Format, format)
	case parseErr == nil && e.Format != format:
		return errors.New("it names no known format")
	}
	return parseErr
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
