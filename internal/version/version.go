// Package version says which build this is.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in a packaged build.
var release string

// String is the release, else the version that Go derived from the module or the commit, else "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// Long adds what a bug report needs.
func Long() string {
	commit := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = fmt.Sprintf("commit %.12s, ", setting.Value)
			}
		}
	}
	return fmt.Sprintf("spillway %s (%s%s, %s/%s)", String(), commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
