package lease

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// A File is a Store on the local disk, for a single replica.
type File[T any] struct {
	path   string
	lock   *os.File
	loaded bool
	saved  string // checksum of the entries on disk
}

type fileContent struct {
	envelope
	Entries json.RawMessage `json:"entries"`
}

// OpenFile claims path for this process until Close or its death. The directory must exist.
func OpenFile[T any](path string) (*File[T], error) {
	// Saving replaces the file, which must not replace a link to it or escape its lock.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if target, err := os.Readlink(path); err == nil {
		return nil, fmt.Errorf("the state file %s is a link to %s, which does not exist; name that file instead", path, target)
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the state file: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another process is using the state file %s; replicas must share a table instead", path)
		}
		return nil, fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	return &File[T]{path: path, lock: lock}, nil
}

// Close gives up the claim.
func (f *File[T]) Close() error {
	f.loaded = false
	return f.lock.Close()
}

// Load implements Store.
func (f *File[T]) Load(context.Context) (map[string]T, error) {
	f.loaded, f.saved = false, ""
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		f.loaded = true
		return map[string]T{}, nil
	} else if err != nil {
		return nil, err
	}
	entries, sum, damage := parseFile[T](data)
	if damage == nil {
		f.loaded, f.saved = true, sum
		return entries, nil
	}
	aside := f.path + ".aside-" + rand.Text()[:8]
	if err := os.Rename(f.path, aside); err != nil {
		return nil, fmt.Errorf("the saved state cannot be used (%w), nor set aside: %w", damage, err)
	}
	f.loaded = true
	return map[string]T{}, &SetAsideError{damage, aside}
}

// parseFile accepts a file that someone has only looked at with an editor or a formatter.
func parseFile[T any](data []byte) (entries map[string]T, sum string, err error) {
	var content fileContent
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &content)
	if err := content.check(err); err != nil {
		return nil, "", err
	}
	var compact bytes.Buffer
	if json.Compact(&compact, content.Entries) != nil || checksum(compact.Bytes()) != content.SHA256 {
		return nil, "", errChecksum
	}
	entries = map[string]T{}
	return entries, content.SHA256, json.Unmarshal(content.Entries, &entries)
}

// Save implements Store. When it returns, the entries survive a power cut.
func (f *File[T]) Save(_ context.Context, entries map[string]T) error {
	if !f.loaded {
		return errNotLoaded
	}
	if entries == nil {
		entries = map[string]T{}
	}
	encoded, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	sum := checksum(encoded)
	if sum == f.saved {
		return nil
	}
	f.saved = ""
	head := fmt.Appendf(nil, `{"format":%d,"sha256":%q,"entries":`, format, sum)
	if err := f.replace(head, encoded, []byte("}\n")); err != nil {
		return fmt.Errorf("save state: %w", err)
	}
	f.saved = sum
	return nil
}

func (f *File[T]) replace(pieces ...[]byte) error {
	dir, err := os.Open(filepath.Dir(f.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	next, err := renameio.NewPendingFile(f.path, renameio.WithTempDir(dir.Name()), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = next.Cleanup() }() // does nothing once the file is in place
	for _, piece := range pieces {
		if _, err := next.Write(piece); err != nil {
			return err
		}
	}
	if err := next.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return dir.Sync()
}
