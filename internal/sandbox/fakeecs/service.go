// Package fakeecs simulates ECS services whose tasks take time to start.
package fakeecs

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/sandbox"
)

// A Spec describes a service.
type Spec struct {
	Region        string // the sandbox's if empty
	Cluster, Name string
	Desired       int // these tasks are running from the start
	StartDelay    time.Duration
	// Run, if set, is each task's program. stop is closed when ECS stops the task.
	Run func(task *Task, stop <-chan struct{})
	Conditions
}

// Conditions are what a test can change about a service while it runs.
type Conditions struct {
	Daemon, Deleted, Deploying bool
	AutoScaled                 bool // Application Auto Scaling has it as a target
	// Capacity, if set, is the most tasks that can be placed.
	Capacity *int
	// Lag is how long reads show the desired count from before a write.
	Lag time.Duration
}

// A Service keeps its tasks at the desired count.
type Service struct {
	mu       sync.Mutex
	spec     Spec
	tasks    []*Task
	started  int
	updates  []Update
	previous int       // the desired count before the last update
	refused  time.Time // when a task last could not be placed
}

// An Update is a call of UpdateService.
type Update struct {
	Time    time.Time
	Desired int
}

// A Task is one task of a service.
type Task struct {
	Number    int
	service   *Service
	running   bool
	protected bool
	boot      *time.Timer
	stop      chan struct{}
}

func (s *Spec) arn() string {
	return "arn:aws:ecs:" + s.Region + ":" + sandbox.Account + ":service/" + s.Cluster + "/" + s.Name
}

// Add creates a service, and its cluster if need be.
func (e *ECS) Add(spec Spec) *Service {
	spec.Region = cmp.Or(spec.Region, sandbox.Region)
	s := &Service{spec: spec}
	s.mu.Lock()
	s.reconcile(0)
	s.mu.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.services[spec.arn()], e.clusters[spec.Region+"/"+spec.Cluster] = s, true
	e.all = append(e.all, s)
	return s
}

// Counts returns the desired and running counts.
func (s *Service) Counts() (desired, running int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spec.Desired, s.running()
}

// Desired returns the desired count.
func (s *Service) Desired() int {
	desired, _ := s.Counts()
	return desired
}

func (s *Service) running() (n int) {
	for _, t := range s.tasks {
		if t.running {
			n++
		}
	}
	return n
}

// Updates lists the calls of UpdateService so far.
func (s *Service) Updates() []Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.updates)
}

// SetDesired changes the count as someone else would. It is not listed in Updates.
func (s *Service) SetDesired(n int) { s.edit(func() { s.spec.Desired = n }) }

// Change edits the conditions.
func (s *Service) Change(edit func(*Conditions)) { s.edit(func() { edit(&s.spec.Conditions) }) }

// Protect keeps a scale-in from stopping the task, or lets it again.
func (t *Task) Protect(on bool) { t.service.edit(func() { t.protected = on }) }

func (s *Service) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.reconcile(s.spec.StartDelay)
}

// reconcile stops the newest tasks first, busy or not. Lost capacity takes protected ones too.
func (s *Service) reconcile(delay time.Duration) {
	room := *cmp.Or(s.spec.Capacity, new(1<<30))
	for i, t := range slices.Backward(s.tasks) {
		if len(s.tasks) > room || len(s.tasks) > s.spec.Desired && !t.protected {
			if t.boot != nil {
				t.boot.Stop()
			}
			close(t.stop)
			s.tasks = slices.Delete(s.tasks, i, i+1)
		}
	}
	for len(s.tasks) < min(s.spec.Desired, room) {
		s.started++
		t := &Task{Number: s.started, service: s, stop: make(chan struct{})}
		s.tasks = append(s.tasks, t)
		if delay == 0 {
			t.start()
			continue
		}
		t.boot = time.AfterFunc(delay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if slices.Contains(s.tasks, t) {
				t.start()
			}
		})
	}
	if s.spec.Desired > room {
		s.refused = time.Now()
	}
}

func (t *Task) start() {
	t.running = true
	if run := t.service.spec.Run; run != nil {
		go run(t, t.stop)
	}
}
