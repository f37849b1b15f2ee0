package status

import "time"

// A Report answers GET /api/v1/status. This file's types are the API that docs/status.md describes.
type Report struct {
	Version  string         `json:"version"`
	Time     time.Time      `json:"time"`
	DryRun   bool           `json:"dryRun"`
	Leading  bool           `json:"leading"`
	Leader   Leader         `json:"leader,omitzero"`
	CanSteer bool           `json:"canSteer"`
	Totals   Totals         `json:"totals"`
	Problems []ProblemGroup `json:"problems"`
	Sources  []Source       `json:"sources"`
	Tiers    []Tier         `json:"tiers"`
	// Matched is how many services the query found, of which Services may be one page.
	Matched  int       `json:"matched"`
	Services []Service `json:"services"`
}

// A Leader is the replica that a standby waits behind.
type Leader struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
}

// Totals cover everything, whatever the query. Sums leave out what is unknown.
type Totals struct {
	Services       int     `json:"services"`
	WithProblems   int     `json:"withProblems"`
	Paused         int     `json:"paused"`
	Backlog        float64 `json:"backlog"`
	UnknownBacklog int     `json:"unknownBacklog"`
	Desired        int     `json:"desired"`
	Running        int     `json:"running"`
	Tiers          int     `json:"tiers"`
	Sources        int     `json:"sources"`
}

// A Problem is something that an operator should look at.
type Problem struct {
	Kind    string    `json:"kind"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
}

// A Scope is the sort of thing that has a problem.
type Scope string

// The scopes.
const (
	ScopeController Scope = "controller"
	ScopeSource     Scope = "source"
	ScopeTier       Scope = "tier"
	ScopeService    Scope = "service"
)

// A ProblemGroup stands for all the things of one scope with one kind of problem, and tells of the oldest.
type ProblemGroup struct {
	Problem
	Scope  Scope  `json:"scope"`
	Name   string `json:"name,omitempty"`
	Count  int    `json:"count"`
	Advice string `json:"advice,omitempty"`
}

// A Source is the health of something that is read.
type Source struct {
	Name     string    `json:"name"`
	Interval float64   `json:"intervalSeconds"`
	Took     float64   `json:"readSeconds"`
	LastGood time.Time `json:"lastGood,omitzero"`
	Reads    int       `json:"reads"`
	Failures int       `json:"failures"`
	Problems []Problem `json:"problems"`
}

// A Tier is capacity on Spot and its On-Demand cover. Its counts mean nothing until it has a Time.
type Tier struct {
	Name           string    `json:"name"`
	Time           time.Time `json:"time,omitzero"`
	SpotWanted     int       `json:"spotWanted"`
	SpotReady      int       `json:"spotReady"`
	OnDemandWanted int       `json:"onDemandWanted"`
	OnDemandReady  int       `json:"onDemandReady"`
	Backfill       int       `json:"backfill"`
	Reason         string    `json:"reason"`
	Problems       []Problem `json:"problems"`
}

// A Service is the last reading of a service and the decision on it. Nil is unknown.
type Service struct {
	ID           string    `json:"id"`
	Sources      []string  `json:"sources"`
	Time         time.Time `json:"time,omitzero"`
	Backlog      *float64  `json:"backlog"`
	ReceiveRate  *float64  `json:"receiveRate"`
	ExpectedWait *float64  `json:"expectedWaitSeconds"`
	MaxWait      float64   `json:"maxWaitSeconds,omitempty"`
	Running      *int      `json:"running"`
	Desired      *int      `json:"desired"`
	Decided      *int      `json:"decided"`
	Min          *int      `json:"min"`
	Max          *int      `json:"max"`
	Schedule     string    `json:"schedule,omitempty"`
	Limit        string    `json:"limit,omitempty"`
	Reason       string    `json:"reason"`
	Pause        *Pause    `json:"pause,omitempty"`
	Problems     []Problem `json:"problems"`
	Trend        Series    `json:"trend,omitempty"`
}

// A Pause is an operator's hold on a service.
type Pause struct {
	Count *int      `json:"count,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

// A Decision is one that is worth looking back on. A tier's counts are its backfill.
type Decision struct {
	Time    time.Time `json:"time"`
	From    int       `json:"from"`
	To      int       `json:"to"`
	Outcome Outcome   `json:"outcome"`
	Reason  string    `json:"reason"`
}

// An Outcome is what came of a decision.
type Outcome string

// The outcomes.
const (
	Made    Outcome = "made"
	NotMade Outcome = "not-made" // in a dry run, or since the change failed or is still waiting
	Held    Outcome = "held"     // by a limit
)

// A ServiceDetail answers GET /api/v1/service.
type ServiceDetail struct {
	Service
	Decisions []Decision   `json:"decisions"`
	History   ServiceChart `json:"history"`
}

// A ServiceChart is the last hour in columns of one length.
type ServiceChart struct {
	Time         []uint32 `json:"time"`
	Backlog      Series   `json:"backlog"`
	ExpectedWait Series   `json:"expectedWaitSeconds"`
	Desired      Series   `json:"desired"`
	Running      Series   `json:"running"`
}

// A TierDetail answers GET /api/v1/tier.
type TierDetail struct {
	Tier
	Decisions []Decision `json:"decisions"`
	History   TierChart  `json:"history"`
}

// A TierChart is the last hour in columns of one length.
type TierChart struct {
	Time          []uint32 `json:"time"`
	SpotWanted    Series   `json:"spotWanted"`
	SpotReady     Series   `json:"spotReady"`
	OnDemandReady Series   `json:"onDemandReady"`
	Backfill      Series   `json:"backfill"`
}

// A PauseRequest is the body of POST /api/v1/pause.
type PauseRequest struct {
	Service string `json:"service"`
	Count   *int   `json:"count,omitempty"`
	For     string `json:"for,omitempty"`
}

// A ResumeRequest is the body of POST /api/v1/resume.
type ResumeRequest struct {
	Service string `json:"service"`
}

// A Steered answers a pause or a resume that is in force.
type Steered struct {
	Service
	Warning string `json:"warning,omitempty"`
}

// A Refusal is the body of every answer that is not a success.
type Refusal struct {
	Error string `json:"error"`
}
