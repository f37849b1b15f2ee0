package sim

import "math"

// A bucket is a float64's exponent and the first bits of its fraction, so each is under 1% wide.
const (
	fractionBits = 7
	bucketShift  = 52 - fractionBits
	leastPower   = -20 // a microsecond
	powers       = 50
	firstBucket  = (1023 + leastPower) << fractionBits
)

// A Histogram holds any number of waits, in seconds, in a fixed space.
type Histogram struct {
	buckets      []int
	count        int
	sum, longest float64
}

func (h *Histogram) add(wait float64, n int) {
	if h.buckets == nil {
		h.buckets = make([]int, powers<<fractionBits)
	}
	i := int(math.Float64bits(wait)>>bucketShift) - firstBucket
	h.buckets[min(max(i, 0), len(h.buckets)-1)] += n
	h.count += n
	h.sum += wait * float64(n)
	h.longest = max(h.longest, wait)
}

// Mean is the average wait.
func (h *Histogram) Mean() float64 { return h.sum / float64(max(h.count, 1)) }

// Max is the longest wait.
func (h *Histogram) Max() float64 { return h.longest }

// Quantile is the wait that the share q of messages did not exceed.
func (h *Histogram) Quantile(q float64) float64 {
	left := q * float64(h.count)
	for i, n := range h.buckets {
		if left -= float64(n); n > 0 && left <= 0 {
			middle := uint64(i+firstBucket)<<bucketShift | 1<<(bucketShift-1)
			return min(math.Float64frombits(middle), h.longest)
		}
	}
	return h.longest
}
