package daemon_test

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/sandbox/fakeecs"
	"github.com/spillway/spillway/internal/sandbox/fakesemp"
)

// A goroutine that outlives the scaler fails this test too: synctest waits for them all.
func TestAWeekOfRandomFaultsLeaksNothing(t *testing.T) {
	play(t, func(w *world) {
		random := rand.New(rand.NewPCG(1, 2))
		w.head, w.log.mute = twoBrokers+"  pollingInterval: 3m\n", true
		behaviors := map[string]string{
			"a": "minReplicaCount: 1, maxReplicaCount: 9, messageCountTarget: 10, scaleInConfig: {stabilizationWindow: 10m}",
			"b": "minReplicaCount: 0, maxReplicaCount: 9, maxMessageWait: 20m",
		}
		var services []*fakeecs.Service
		for _, name := range slices.Sorted(maps.Keys(behaviors)) {
			services = append(services, w.ecs.Add(fakeecs.Spec{Cluster: "prod", Name: name, Desired: 1}))
			w.entry(name, "queueName: "+name, behaviors[name])
		}
		brokers, ofBrokers, ofAWS := []*fakesemp.Broker{w.first, w.second}, slices.Sorted(maps.Keys(brokerFaults)), slices.Sorted(maps.Keys(awsFaults))
		settle := func(messages int) {
			brokers[0].Change(healthy)
			brokers[1].Change(brokerFaults["standby"])
			w.aws.Intercept(nil)
			for name := range behaviors {
				brokers[0].Update(name, func(q *fakesemp.Queue) { q.Spooled, q.Messages = q.Spooled+messages, messages })
			}
		}
		type footprint struct{ bytes, goroutines int }
		var days []footprint
		w.start()
		for range 7 {
			for range 46 {
				switch settle(random.IntN(2) * random.IntN(200)); random.IntN(8) {
				case 0, 1:
					brokers[random.IntN(2)].Change(brokerFaults[ofBrokers[random.IntN(len(ofBrokers))]])
				case 2:
					w.aws.Intercept(awsFaults[ofAWS[random.IntN(len(ofAWS))]])
				case 3:
					slices.Reverse(brokers)
				case 4:
					w.hangUp <- syscall.SIGHUP
				}
				w.wait(time.Duration(random.Int64N(int64(5 * time.Minute))))
				settle(random.IntN(100))
				w.wait(28 * time.Minute)
			}
			brokers[1].Change(healthy)
			settle(80)
			w.wait(time.Hour)
			if services[0].Desired() < 8 {
				t.Fatalf("after day %d the scaler no longer follows the queue", len(days)+1)
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties the pools
			runtime.ReadMemStats(&memory)
			days = append(days, footprint{int(memory.HeapAlloc), runtime.NumGoroutine()})
		}
		t.Logf("heap bytes and goroutines after each day: %v", days)
		// The sandbox's own lists of updates and sessions grow a little.
		if first, last := days[0], days[6]; last.bytes > first.bytes+256<<10 || last.goroutines > first.goroutines+2 {
			t.Errorf("grew from %+v to %+v", first, last)
		}
	})
}
