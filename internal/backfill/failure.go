package backfill

import (
	"slices"
	"strings"
)

// A Cause is what a failed launch says of On-Demand's chances.
type Cause int

// The causes. A message that is not recognised is Unexplained, and is covered like a Shortage.
const (
	Unexplained Cause = iota
	Shortage          // of Spot capacity, at the price or within the quota
	Shared            // a fault in what is launched, such as a missing image
)

// NeverHealthy stands for the message of launches that succeed and lead to nothing.
const NeverHealthy = "instances launch, but none becomes healthy"

// Classify reads the message of a failed launch, from Auto Scaling or from ECS.
func Classify(message string) Cause {
	message = strings.ToLower(message)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(message, p) })
	}
	switch {
	case says("insufficientinstancecapacity", "no spot capacity", "unfulfillablecapacity", "capacity is unavailable", "do not have sufficient",
		"spotmaxpricetoolow", "spot request fulfillment price", "max spot instance count", "maxspotinstancecount"):
		return Shortage
	case says("invalidami", "image id", "does not exist", "launch template", "security group", "key pair", "instance profile", "iaminstanceprofile",
		"kms", "not authorized", "cannotpullcontainer", "unable to assume", "unable to consistently start", NeverHealthy):
		return Shared
	}
	return Unexplained
}
