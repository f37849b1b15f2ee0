package worker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"
)

// A sharedState lets processes act as one Protector. The system drops the locks of
// one that dies, so no count can go stale. On nil, every method does nothing.
type sharedState struct {
	state *os.File // locked by whoever is using it
	busy  *os.File // each process with a job has a shared lock
}

type lockKind int

const (
	unlocked lockKind = iota
	sharedLock
	soleLock
)

// openShared names the files after the task's own address, and their format's version.
func openShared(dir, agentURI string) (*sharedState, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	name := fmt.Sprintf("spillway-protect-v1-%.8x", sha256.Sum256([]byte(agentURI)))
	state, stateErr := root.OpenFile(name+".json", os.O_CREATE|os.O_RDWR, 0o600)
	busy, err := root.OpenFile(name+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	s := &sharedState{state, busy}
	if stateErr != nil || err != nil {
		_ = s.close() // of the one that opened
		return nil, fmt.Errorf("count jobs in %s: %w", filepath.Clean(dir), errors.Join(stateErr, err))
	}
	return s, nil
}

// load takes the lock, which store gives back.
func (s *sharedState) load(ctx context.Context, into *state) error {
	if s == nil {
		return nil
	}
	for {
		if locked, err := tryLock(s.state, soleLock); err != nil {
			return err
		} else if locked {
			break
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	*into = state{}
	if err := json.NewDecoder(io.NewSectionReader(s.state, 0, math.MaxInt64)).Decode(into); err != nil {
		// A new or damaged file knows nothing, so ECS is asked again.
		*into = state{}
	}
	return nil
}

func (s *sharedState) store(from *state) error {
	if s == nil {
		return nil
	}
	data, err := json.Marshal(from)
	if err = errors.Join(err, s.state.Truncate(0)); err == nil {
		_, err = s.state.WriteAt(data, 0)
	}
	_, unlockErr := tryLock(s.state, unlocked)
	return errors.Join(err, unlockErr)
}

// join says that this process has a job. Like leave, it needs the lock on the state.
func (s *sharedState) join() error {
	if s == nil {
		return nil
	}
	_, err := tryLock(s.busy, sharedLock)
	return err
}

// leave says that this process has no job, and reports whether no other has one.
func (s *sharedState) leave() (alone bool, err error) {
	if s == nil {
		return true, nil
	}
	alone, err = tryLock(s.busy, soleLock)
	_, unlockErr := tryLock(s.busy, unlocked)
	return alone, errors.Join(err, unlockErr)
}

func (s *sharedState) close() error {
	if s == nil {
		return nil
	}
	return errors.Join(s.state.Close(), s.busy.Close())
}
