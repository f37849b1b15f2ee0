package config

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/yamlfile"
)

const shortestInterval = 100 * time.Millisecond

func atLeast(at yamlfile.At, d, least time.Duration) {
	if d < least {
		at.Errorf("is too short; use %s or more", least)
	}
}

// exactlyOne checks that a section sets one of the keys and no other of them.
func exactlyOne(at yamlfile.At, keys ...string) {
	var set []string
	for _, key := range keys {
		if at.Key(key).Set() {
			set = append(set, key)
		}
	}
	if len(set) == 0 {
		at.Errorf("needs one of: %s", strings.Join(keys, ", "))
	} else if len(set) > 1 {
		at.Key(set[1]).Errorf("cannot be used with %s; keep one", set[0])
	}
}
