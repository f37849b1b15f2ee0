package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestWebTierMistakes(t *testing.T) {
	example, err := os.ReadFile("../../examples/web-tier.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const certificate = "certificateArn: arn:aws:acm:us-east-1:123456789012:certificate/11111111-2222-3333-4444-555555555555"
	for _, c := range []struct{ from, to, want string }{
		{", subnet-0123456789abcdef1", "", "at least two zones"},
		{"abcdef1]", "abcdef0]", "at least two zones"},
		{certificate, "type: alb", "Secure cookies"},
		{certificate, certificate + "\n    plainHttp: true", "keep one"},
		{certificate, certificate + "\n    draining: 5m", "does not fit in the 2m0s Spot notice"},
		{certificate, certificate + "\n    type: nlb\n    sticky: true", "needs type alb"},
		{certificate, "certificateArn: '{{resolve:ssm:x}}'", "not the right kind of ARN"},
		{certificate, "targetGroupArn: arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/a/1", "securityGroupId: is missing"},
		{"min: 2, max: 42", "min: 50, max: 42", "the floor of 50 is above the maximum of 42"},
		{"min: 2, max: 40", "min: 0, max: 40", "reports no CPU"},
		{"max: 40", "max: 40, maxPrice: 0", "above 0.001"},
		{"max: 40", "max: 40, scaling: {inCpu: 80}", "must be below outCpu"},
		{"max: 40", "max: 40, scaling: {outAfter: 90}", "whole minutes"},
		{"max: 40", "max: 40, groupName: old", "cannot be mixed"},
		{"[m7i.large, m6i.large]", "[m7g.large]", "cannot run one image"},
		{"m6a.large", "m6a large", "not an instance type"},
		{"s3://example-releases/", "s3://a/$(id)'", "must say where the spillway binary is"},
		{"s3://example-releases/", "https://user:secret@host/", "no login"},
		{"sha256: 0123", "sha256: ", "64-digit"},
		{"  agent:", "  app: {port: 8099}\n  agent:", "the application's port too"},
		{"name: shop", "name: ${x}", "cannot name a tier"},
		{"max: 40", "max: -1", "is negative"},
		{"max: 40", "max: 40, scaling: {outCpu: 75%}", "not a number"},
		{"name: shop", "name: shop\n  region: eu-west-1", "is in us-east-1, but the tier's region is eu-west-1"},
		{"startupScript: |", "startupScript: >", "keep its line breaks"},
		{"#!/bin/sh", "#cloud-config", "write it as a script"},
	} {
		_, err := Parse("f", []byte(strings.Replace(string(example), c.from, c.to, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("with %q: got %v, want just %q", c.to, err, c.want)
		}
	}
}

func TestWebTierOfExistingGroups(t *testing.T) {
	const tier = "- {name: a, onDemand: {groupName: web}, spot: [{groupName: web spot}]}\n"
	c, err := Parse("f", []byte("webTiers:\n"+tier))
	if err != nil {
		t.Fatal(err)
	}
	if got := c.WebTiers[0]; !got.Existing || !slices.Equal(got.GroupNames(), []string{"web", "web spot"}) {
		t.Errorf("got %+v", got)
	}
	for file, want := range map[string]string{
		tier + strings.Replace(tier, "name: a", "name: b", 1): "listed twice",
		strings.Replace(tier, "web}", "web, min: 3}", 1):      "min: has no effect",
	} {
		if _, err := Parse("f", []byte("webTiers:\n"+file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGravitonNames(t *testing.T) {
	for name, want := range map[string]bool{"m7g.large": true, "c6gn.large": true, "im4gn.large": true, "a1.large": true, "g5g.xlarge": true, "g4dn.xlarge": false, "m7i-flex.large": false} {
		if arm(name) != want {
			t.Errorf("arm(%s) is not %v", name, want)
		}
	}
}
