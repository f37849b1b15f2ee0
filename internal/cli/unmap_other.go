//go:build !linux

package cli

func unmapStartupCode() {}
