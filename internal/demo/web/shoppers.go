package web

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/await"
)

// Totals are what the shoppers saw.
type Totals struct {
	Requests int
	Failed   int // requests answered with anything but 200
	Lost     int // items that the shop said it had added, and that are not in the cart at the end
}

// Add sums other into t.
func (t *Totals) Add(other Totals) {
	t.Requests, t.Failed, t.Lost = t.Requests+other.Requests, t.Failed+other.Failed, t.Lost+other.Lost
}

// A Crowd is shoppers who each add an item to their own cart at a steady pace, and never retry.
type Crowd struct {
	url       string
	transport *http.Transport
	shoppers  []*shopper
	stop      context.CancelFunc
	shopping  sync.WaitGroup
}

type shopper struct {
	client *http.Client
	added  []int
	Totals
}

// Shop sends shoppers to url, each with one request for every pause. It calls failed, if set, for each failure.
func Shop(ctx context.Context, url string, shoppers int, pause time.Duration, failed func()) *Crowd {
	c := &Crowd{url: url, transport: &http.Transport{MaxIdleConnsPerHost: shoppers}}
	ctx, c.stop = context.WithCancel(ctx)
	for range shoppers {
		jar, _ := cookiejar.New(nil) // never fails
		s := &shopper{client: &http.Client{Transport: c.transport, Jar: jar, Timeout: 10 * time.Second}}
		c.shoppers = append(c.shoppers, s)
		c.shopping.Go(func() {
			await.Time(ctx, rand.N(pause))
			for ticks := time.Tick(pause); ctx.Err() == nil; <-ticks {
				if !s.add(url) && failed != nil {
					failed()
				}
			}
		})
	}
	return c
}

func (s *shopper) add(url string) (ok bool) {
	s.Requests++
	if reply, err := s.client.Post(fmt.Sprint(url, "/cart/", s.Requests), "", nil); err == nil {
		defer reply.Body.Close()
		ok = reply.StatusCode == http.StatusOK
	}
	if ok {
		s.added = append(s.added, s.Requests)
	} else {
		s.Failed++
	}
	return ok
}

// Finish ends the traffic, and has each shopper compare their cart with what they added.
func (c *Crowd) Finish() (Totals, error) {
	c.stop()
	c.shopping.Wait()
	defer c.transport.CloseIdleConnections()
	var totals Totals
	for _, s := range c.shoppers {
		cart, err := s.cart(c.url)
		if err != nil {
			return totals, fmt.Errorf("read a cart: %w", err)
		}
		s.Lost = len(slices.DeleteFunc(s.added, func(item int) bool { return slices.Contains(cart, item) }))
		totals.Add(s.Totals)
	}
	return totals, nil
}

func (s *shopper) cart(url string) (items []int, err error) {
	reply, err := s.client.Get(url + "/cart")
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d", reply.StatusCode)
	}
	err = json.NewDecoder(reply.Body).Decode(&items)
	return items, err
}
