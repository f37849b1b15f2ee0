package fakeasg

import (
	"fmt"
	"math"
	"time"
)

// Unlimited is the capacity of a pool that has all that is asked of it.
const Unlimited = math.MaxInt

// A Pool is spare capacity at a price. Groups may share one.
type Pool struct {
	service  *Service
	notice   time.Duration
	capacity int
	price    float64
}

// AddPool creates an unlimited pool, which takes an instance back this long after its notice.
func (s *Service) AddPool(price float64, notice time.Duration) *Pool {
	return &Pool{s, notice, Unlimited, price}
}

// SetCapacity interrupts the oldest instances beyond the capacity. Zero is a pool that has run dry.
func (p *Pool) SetCapacity(capacity int) { p.change(func() { p.capacity = capacity }) }

// SetPrice interrupts the instances of the groups whose maximum is lower.
func (p *Pool) SetPrice(price float64) { p.change(func() { p.price = price }) }

func (p *Pool) change(f func()) {
	p.service.mu.Lock()
	defer p.service.mu.Unlock()
	f()
	held := p.held()
	for n, i := range held {
		if len(held)-n > p.capacity || p.outbid(i.group) {
			p.interrupt(i)
		}
	}
}

func (p *Pool) interrupt(i *instance) {
	g := i.group
	i.noticed = true
	if g.spec.OnNotice != nil {
		go g.spec.OnNotice(i.id)
	}
	g.after(p.notice, func() {
		if i.state != Terminated {
			g.remove(i, Terminated)
			g.reconcile()
		}
	})
}

// held lists the pool's instances that have had no notice.
func (p *Pool) held() []*instance {
	var held []*instance
	for _, g := range p.service.groups {
		for _, i := range g.running {
			if g.spec.Pool == p && !i.noticed {
				held = append(held, i)
			}
		}
	}
	return held
}

func (p *Pool) outbid(g *Group) bool { return g.spec.MaxPrice > 0 && p.price > g.spec.MaxPrice }

// refusal is the message of a launch that the pool cannot fill. A nil pool is On-Demand.
func (p *Pool) refusal(g *Group) string {
	const format = "Could not launch Spot Instances. %s. Launching EC2 instance failed."
	switch {
	case p == nil:
	case p.outbid(g):
		return fmt.Sprintf(format, fmt.Sprintf("SpotMaxPriceTooLow - Your Spot request price of %g is lower than the minimum required Spot request fulfillment price of %g", g.spec.MaxPrice, p.price))
	case len(p.held()) >= p.capacity:
		return fmt.Sprintf(format, "InsufficientInstanceCapacity - There is no Spot capacity available that matches your request")
	}
	return ""
}
