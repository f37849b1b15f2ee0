package harness

import (
	"os/exec"

	"github.com/spillway/spillway/internal/sandbox"
)

// Agent is the command `spillway agent`, which can reach only these two endpoints.
func Agent(binary, awsURL, metadataURL string, flags ...string) *exec.Cmd {
	cmd := exec.Command(binary, append([]string{"agent"}, flags...)...)
	cmd.Env = append(sandbox.Environ(awsURL), "AWS_EC2_METADATA_SERVICE_ENDPOINT="+metadataURL)
	return cmd
}
