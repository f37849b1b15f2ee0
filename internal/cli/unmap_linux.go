package cli

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// unmapStartupCode gives up the process's hold on the program's pages. Every linked package
// has run its initializers, and most will not run again. The pages stay in the kernel's
// cache, so those still in use come back at no cost but a minor fault.
func unmapStartupCode() {
	smaps, _ := os.ReadFile("/proc/self/smaps") // without it nothing is unmapped
	for _, m := range cleanMappings(string(smaps)) {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, m.start, m.end-m.start, syscall.MADV_DONTNEED) // advice only
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings lists the read-only mappings that hold nothing but what their file holds.
// One with anonymous pages was relocated or patched, and would lose that.
func cleanMappings(smaps string) (clean []mapping) {
	var m mapping
	var readOnlyFile bool
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &m.start, &m.end)
			readOnlyFile = err == nil && strings.HasPrefix(fields[1], "r-") && fields[4] != "0"
		case readOnlyFile && len(fields) == 3 && fields[0] == "Anonymous:" && fields[1] == "0":
			clean = append(clean, m)
		}
	}
	return clean
}
