package config

import "github.com/spillway/spillway/internal/yamlfile"

// A WebTier is a set of Spot and On-Demand groups behind one load balancer.
type WebTier struct {
	Name string `yaml:"name" required:"true" doc:"Names the tier and its resources."`
}

func checkWebTiers(tiers []WebTier, at yamlfile.At) {
	seen := map[string]bool{}
	for i, tier := range tiers {
		if seen[tier.Name] {
			at.Index(i).Key("name").Errorf("is used by another tier; rename one")
		}
		seen[tier.Name] = true
	}
}
