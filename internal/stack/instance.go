package stack

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spillway/spillway/internal/agent"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/yamlfile"
	"github.com/spillway/spillway/packaging/systemd"
)

const (
	healthPath  = "/healthz"
	maxUserData = 16 << 10 // EC2's limit, before base64
	// substitutionRoom is for what CloudFormation puts in: a table's name and a region.
	substitutionRoom = 255 + 32
)

// userData installs and starts the agent, then runs the user's script.
//
// Whatever the user wrote travels in base64. That keeps it from the shell, from Fn::Sub, and
// from dynamic references, which have no escape. The URL and the checksum cannot hold a quote or a $.
func userData(tier *config.WebTier, sessionTable ref) (sub, error) {
	settings, err := agentFile(tier)
	if err != nil {
		return sub{}, err
	}
	download := `curl --fail --silent --show-error --location --retry 5 --retry-connrefused --connect-timeout 10 '` + tier.Agent.URL + `' --output "$download"`
	if strings.HasPrefix(tier.Agent.URL, "s3://") {
		download = `aws s3 cp --only-show-errors '` + tier.Agent.URL + `' "$download"`
	}
	lines := []string{
		"#!/bin/sh",
		"set -eu",
		"mkdir -p /etc/spillway",
		"export AWS_REGION=${AWS::Region} SPILLWAY_SESSION_TABLE=${" + sessionTable.Name + "}",
		`printf 'AWS_REGION=%s\nSPILLWAY_SESSION_TABLE=%s\n' "$AWS_REGION" "$SPILLWAY_SESSION_TABLE" >/etc/spillway/app.env`,
		"download=$(mktemp)",
		download,
		`echo "` + tier.Agent.SHA256 + `  $download" | sha256sum --check`,
		`install -m 755 "$download" /usr/bin/spillway`,
		`rm "$download"`,
		writeFile("/etc/spillway/agent.yaml", "600", string(settings)),
		writeFile("/etc/systemd/system/spillway-agent.service", "644", systemd.AgentUnit),
		"systemctl daemon-reload",
		"systemctl enable --now spillway-agent.service",
	}
	if tier.StartupScript != "" {
		lines = append(lines, writeFile("/etc/spillway/startup", "700", tier.StartupScript), "exec /etc/spillway/startup")
	}
	script := strings.Join(lines, "\n") + "\n"
	if excess := len(script) + substitutionRoom - maxUserData; excess > 0 {
		return sub{}, fmt.Errorf("startupScript is %d bytes too long for EC2's 16 KB of user data; have it download the rest, or put that in the image",
			base64.StdEncoding.DecodedLen(excess+3))
	}
	return sub{text(script)}, nil
}

// agentFile refuses what the agent would refuse, since then no instance would get as far as the user's script.
func agentFile(tier *config.WebTier) ([]byte, error) {
	file, err := yaml.Marshal(agent.Settings{
		HealthListen: fmt.Sprint(":", tier.Agent.HealthPort),
		AppHealthURL: fmt.Sprint("http://127.0.0.1:", tier.App.Port, tier.App.HealthPath),
		FlushCommand: tier.Agent.FlushCommand, FlushURL: tier.Agent.FlushURL,
		StopCommand: tier.Agent.StopCommand, StartCommand: tier.Agent.StartCommand,
	})
	var settings agent.Settings
	mistakes := []error{err, yamlfile.Decode("agent.yaml", file, &settings).Err()}
	settings.Check(func(key, mistake string) { mistakes = append(mistakes, fmt.Errorf("agent.%s: %s", key, mistake)) })
	return file, errors.Join(mistakes...)
}

func writeFile(path, mode, content string) string {
	return fmt.Sprintf("echo %s | base64 -d >%s\nchmod %s %[2]s", base64.StdEncoding.EncodeToString([]byte(content)), path, mode)
}

// instanceStatements grants the agent's and the session store's actions on the tier's own resources.
func instanceStatements(tier *config.WebTier, front front, sessionTable ref) []statement {
	actions := map[agent.Scope][]string{}
	for _, p := range agent.Permissions() {
		actions[p.Scope] = append(actions[p.Scope], p.Action)
	}
	// By name, since the groups wait for the role and so cannot be referred to from it.
	var groups []value
	for _, name := range tier.GroupNames() {
		groups = append(groups, sub{text("arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/" + name)})
	}
	balancer := agent.ScopeTargetGroup
	if front.classic != nil {
		balancer = agent.ScopeLoadBalancer
	}
	self := allow(actions[agent.ScopeSelf], sub{"arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*"})
	self.Condition = map[string]map[string][]value{"StringEquals": {"aws:ResourceTag/" + tierTag: {text(tier.Name)}}}
	statements := []statement{
		allow(actions[agent.ScopeAny], text("*")), // reads, which IAM cannot limit to a resource
		allow(actions[agent.ScopeGroup], groups...),
		allow(actions[balancer], front.arn),
		self,
		allow([]string{"dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem"}, sessionTable.att("Arn")),
	}
	if object, ok := strings.CutPrefix(tier.Agent.URL, "s3://"); ok {
		statements = append(statements, allow([]string{"s3:GetObject"}, sub{text("arn:${AWS::Partition}:s3:::" + object)}))
	}
	return statements
}
