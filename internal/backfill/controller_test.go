package backfill_test

import (
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/backfill"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/sandbox/fakeasg"
	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
	"github.com/spillway/spillway/internal/sandbox/faketier"
	"github.com/spillway/spillway/internal/target/asg"
)

const (
	createdTier = `
webTiers:
- name: shop
  vpcId: vpc-0123456789abcdef0
  subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  loadBalancer: {plainHttp: true}
  agent: {url: "s3://releases/spillway", sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}
  onDemand: {instanceTypes: [m7i.large], max: 42}
  spot: [{instanceTypes: [m7i.large], max: 40}]
`
	stateTable = "state: {table: state}\n"
)

// A tier has a floor of 2, and 10 instances on Spot, at 60% CPU.
type tier struct{ *faketier.Tier }

func (w *world) addTier(file string) tier {
	c, err := config.Parse("tier", []byte(file))
	if err != nil {
		w.Fatal(err)
	}
	t := faketier.NewCloud(w.aws).Add(&c.WebTiers[0], faketier.Usual, 10)
	go t.Serve(w.Context(), func() float64 { return 7.2 })
	return tier{t}
}

func (t tier) minimum() int { return t.OnDemand.Census().Min }

// outage wants the cover within 15 s of the notice, and serving when that ends.
func (w *world) outage(t tier) {
	w.Helper()
	w.expect(time.Minute, t.minimum)
	t.Pools[0].SetCapacity(0)
	w.expect(15*time.Second, t.minimum, 12)
	w.expect(105*time.Second, t.minimum)
	if got := t.OnDemand.Census().Serving; got != 12 {
		w.Fatalf("%d are serving as the notice ends", got)
	}
}

// recovery wants a hand-back in steps, after Spot has booted and proved itself, that leaves no trace.
func (w *world) recovery(t tier) {
	w.Helper()
	t.Pools[0].SetCapacity(fakeasg.Unlimited)
	w.expect(145*time.Second, t.minimum)
	w.expect(5*time.Minute, t.minimum, 10, 8, 6, 4, 2)
	if c := t.OnDemand.Census(); c.Desired != 2 || c.Tags != 0 {
		w.Fatalf("left behind: %+v", c)
	}
}

func TestControllerCoversAnOutage(t *testing.T) {
	inWorld(t, createdTier, func(w *world) {
		tier, r := w.addTier(createdTier), w.start()
		w.outage(tier)
		if got := r.tier(); got.Backfill != 10 || got.OnDemandReady != 12 || got.SpotReady != 0 || r.logged(got.Reason) != 1 || !strings.Contains(got.Reason, "no Spot capacity") {
			w.Errorf("the status is %+v, and the log:\n%s", got, &r.log)
		}
		w.recovery(tier)
	})
}

func TestBackfillOutlivesTheController(t *testing.T) {
	for name, c := range map[string]struct {
		state   string
		replace func(*world, *replica) *replica
	}{
		"restart": {"", func(w *world, r *replica) *replica {
			r.stop()
			time.Sleep(10 * time.Minute) // in which the native policies cannot undo it
			return w.start()
		}},
		"reload": {"", func(_ *world, r *replica) *replica {
			time.Sleep(time.Second / 7)
			r.reload()
			return r
		}},
		"failover": {stateTable, func(w *world, r *replica) *replica {
			standby := w.start()
			time.Sleep(10 * time.Second)
			r.cutOff.Store(true)
			return standby
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, createdTier+c.state, func(w *world) {
				tier, r := w.addTier(createdTier), w.start()
				w.outage(tier)
				r = c.replace(w, r)
				w.expect(time.Minute, tier.minimum)
				if got := r.tier(); got.Backfill != 10 || got.OnDemandWanted != 12 {
					w.Errorf("the successor sees %+v", got)
				}
				w.recovery(tier)
			})
		})
	}
}

func TestControllerCoversGroupsMadeElsewhere(t *testing.T) {
	inWorld(t, "webTiers: [{name: legacy, onDemand: {groupName: shop-on-demand}, spot: [{groupName: shop-spot-1}]}]", func(w *world) {
		tier := w.addTier(strings.Replace(createdTier, "plainHttp: true", "plainHttp: true, type: classic", 1))
		w.start()
		w.outage(tier)
		w.recovery(tier)
	})
}

func TestDryRunOnlySaysWhatItWouldCover(t *testing.T) {
	inWorld(t, createdTier, func(w *world) {
		w.dryRun = true
		tier, r := w.addTier(createdTier), w.start()
		tier.Pools[0].SetCapacity(0)
		w.expect(3*time.Minute, tier.minimum)
		if r.logged("would backfill") != 1 || tier.OnDemand.Census().Tags != 0 || tier.Spot[0].Desired() != 10 {
			w.Errorf("got %+v after:\n%s", tier.OnDemand.Census(), &r.log)
		}
	})
}

func TestControllerReportsWhatBackfillCannotCure(t *testing.T) {
	const badImage = "The image id '[ami-0abc]' does not exist. Launching EC2 instance failed."
	for name, c := range map[string]struct {
		file  string
		fault func(tier)
		want  []int
		kind  controller.ProblemKind
		cause string
	}{
		"suspended": {createdTier, func(t tier) { t.OnDemand.Suspend("Launch") }, nil, asg.ProblemSuspended, "Launch process of group shop-on-demand"},
		"bad image": {createdTier, func(t tier) {
			t.Spot[0].FailLaunches(badImage)
			t.OnDemand.FailLaunches(badImage)
		}, []int{3}, controller.ProblemKind(backfill.TroubleBlocked), "ami-0abc"},
		"maximum": {strings.Replace(createdTier, "max: 42", "max: 6", 1), func(tier) {}, []int{6}, controller.ProblemKind(backfill.TroubleAtMaximum), "maximum leaves room"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, c.file, func(w *world) {
				tier, r := w.addTier(c.file), w.start()
				w.expect(time.Minute, tier.minimum)
				c.fault(tier)
				tier.Pools[0].SetCapacity(0)
				w.expect(20*time.Minute, tier.minimum, c.want...)
				r.expectProblem(c.kind, c.cause)

				tier.OnDemand.Suspend()
				tier.OnDemand.FailLaunches("")
				tier.Spot[0].FailLaunches("")
				tier.Pools[0].SetCapacity(fakeasg.Unlimited)
				time.Sleep(10 * time.Minute)
				if got := r.tier(); tier.minimum() != 2 || len(got.Problems) > 0 {
					w.Errorf("once mended, the minimum is %d and the status %+v", tier.minimum(), got)
				}
			})
		})
	}
}

const twinnedService = `
brokerConfig:
  activeMsgVpnSempConfig: {brokerSempUrl: "http://127.0.0.1:1", username: ` + fakesemp.Username + `, password: ` + fakesemp.Password + `}
  msgVpnName: shop
  pollingInterval: 5
ecsServiceConfig:
- ecsCluster: prod
  ecsService: mail-spot
  fallbackService: mail
  queueName: mail
  scalerBehaviorConfig: {minReplicaCount: 0, maxReplicaCount: 20, messageCountTarget: 100, scaleInConfig: {stabilizationWindow: 60}}
`

func TestControllerCoversFargateSpot(t *testing.T) {
	inWorld(t, twinnedService, func(w *world) {
		ecs := fakeecs.New(w.aws)
		spot := ecs.Add(fakeecs.Spec{Cluster: "prod", Name: "mail-spot", Desired: 10, StartDelay: 45 * time.Second})
		twin := ecs.Add(fakeecs.Spec{Cluster: "prod", Name: "mail", StartDelay: 45 * time.Second})
		capacity := func(tasks int) { spot.Change(func(c *fakeecs.Conditions) { c.Capacity = &tasks }) }
		backlog := func(messages int) { w.broker.Set("mail", fakesemp.Queue{Messages: messages}) }
		backlog(1000)
		r := w.start()
		w.expect(time.Minute, twin.Desired)

		capacity(4)
		w.expect(15*time.Second, twin.Desired, 6)
		w.expect(time.Minute, twin.Desired)
		if got := r.Snapshot().Services[0].Reading; got.Desired != 10 || got.Running != 10 {
			w.Errorf("both services consume, yet the scaler reads %+v", got)
		}

		backlog(1500)
		w.expect(15*time.Second, twin.Desired, 11)
		r.stop()
		w.start()
		w.expect(5*time.Minute, twin.Desired)

		capacity(100)
		w.expect(100*time.Second, twin.Desired)
		w.expect(3*time.Minute, twin.Desired, 8, 5, 2, 0)

		capacity(0)
		w.expect(15*time.Second, twin.Desired, 15)
		backlog(0)
		time.Sleep(10 * time.Minute)
		if spot.Desired() != 0 || twin.Desired() != 0 {
			w.Errorf("an empty queue leaves %d on Spot and %d on the twin", spot.Desired(), twin.Desired())
		}
	})
}
