package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/google/renameio/v2/maybe"
)

const stateVersion = 1

// state is what must outlive the process: the drain, and all that a return to service has to undo.
type state struct {
	Version    int    `json:"version"`
	InstanceID string `json:"instanceId"`
	BootID     string `json:"bootId"`

	Events   []event  `json:"events,omitempty"` // of the drain; none when in service
	Progress progress `json:"progress,omitzero"`

	Exits        []exit `json:"exits,omitempty"`
	DetachedFrom string `json:"detachedFrom,omitempty"` // set before the call, whose reply may be lost
	Stopped      bool   `json:"stopped,omitempty"`

	Outlived  notice `json:"outlived,omitzero"`
	Rebalance string `json:"rebalance,omitempty"` // the recommendation already acted on
}

type progress struct {
	Announced  bool  `json:"announced,omitempty"`
	RaisedFrom int32 `json:"raisedFrom,omitempty"` // the group's desired capacity, before this instance's weight was added
	Finished   bool  `json:"finished,omitempty"`
}

// An exit is the departure from one balancer.
type exit struct {
	ref
	Targets []target  `json:"targets,omitempty"`
	Left    time.Time `json:"left,omitzero"`
}

func (s *state) owes() bool { return len(s.Exits) > 0 || s.DetachedFrom != "" || s.Stopped }

func (s *state) exit(r ref) *exit {
	if i := slices.IndexFunc(s.Exits, func(e exit) bool { return e.ref == r }); i >= 0 {
		return &s.Exits[i]
	}
	s.Exits = append(s.Exits, exit{ref: r})
	return &s.Exits[len(s.Exits)-1]
}

// endDrain leaves only what is to be undone.
func (s *state) endDrain() {
	s.Events, s.Progress = nil, progress{}
	for i := range s.Exits {
		s.Exits[i].Left = time.Time{}
	}
}

// carriedOver is what a saved state means to this boot of this instance.
func (s state) carriedOver(instanceID, bootID string) state {
	if s.InstanceID != instanceID {
		s = state{} // the file came with the machine image
	}
	if s.BootID != bootID {
		// The application has started afresh. A cause that still holds starts a new drain.
		s.endDrain()
		s.Stopped = false
	}
	s.Version, s.InstanceID, s.BootID = stateVersion, instanceID, bootID
	return s
}

var errForeign = errors.New("it is not the agent's, and would be overwritten")

// readState returns the zero state for a file that is missing, empty or unusable.
func readState(path string) (saved state, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.Mode().IsRegular() && info.Size() == 0:
		return state{}, nil
	case err != nil:
		return state{}, err
	case !info.Mode().IsRegular() || info.Size() > 1<<20:
		return state{}, errForeign
	}
	data, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(data, []byte(`"bootId"`)) {
		return state{}, errors.Join(errForeign, err)
	}
	if err := json.Unmarshal(data, &saved); err != nil {
		return state{}, err
	}
	if saved.Version != stateVersion {
		return state{}, fmt.Errorf("its version is %d, and this agent reads %d", saved.Version, stateVersion)
	}
	return saved, nil
}

func (a *Agent) loadState() {
	saved, err := readState(a.StateFile)
	if errors.Is(err, errForeign) {
		a.Log.Warn("running without a state file", "file", a.StateFile, "error", err)
		a.StateFile = ""
	} else if err != nil {
		a.Log.Warn("ignoring the state file", "file", a.StateFile, "error", err)
	}
	// Saving at once shows now, not during a drain, whether the file can be written.
	a.update(func(s *state) { *s = saved.carriedOver(a.id, a.BootID) })
}

// snapshot returns a copy of the state. Its inner slices are replaced, never changed.
func (a *Agent) snapshot() state {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.state
	s.Exits = slices.Clone(s.Exits)
	return s
}

// remember changes the state without waiting for the disk.
func (a *Agent) remember(change func(*state)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.state)
}

// update changes the state and saves it.
func (a *Agent) update(change func(*state)) {
	a.remember(change)
	a.save()
}

// save reports whether the state is now on disk.
func (a *Agent) save() bool {
	if a.StateFile == "" {
		return false
	}
	a.saving.Lock()
	defer a.saving.Unlock()
	data, err := json.Marshal(a.snapshot())
	if err == nil {
		err = maybe.WriteFile(a.StateFile, data, 0o600)
	}
	if err != nil {
		a.Log.Warn("cannot write the state file", "file", a.StateFile, "error", err)
	}
	return err == nil
}
