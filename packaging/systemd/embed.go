// Package systemd holds the units that the packages and the web tier's user data install.
package systemd

import _ "embed" // for the unit's text

// AgentUnit is spillway-agent.service. It runs /usr/bin/spillway and reads /etc/spillway/agent.yaml.
//
//go:embed spillway-agent.service
var AgentUnit string
