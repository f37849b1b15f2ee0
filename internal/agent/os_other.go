//go:build !unix

package agent

import (
	"context"
	"os/exec"
)

func killChildrenToo(*exec.Cmd) {}

// ObeySignals does nothing where there is no SIGUSR1.
func (*Agent) ObeySignals(context.Context) {}
