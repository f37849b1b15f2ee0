// Spillway keeps AWS compute as small and cheap as the work allows.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spillway/spillway/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
