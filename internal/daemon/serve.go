package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/spillway/spillway/internal/lease"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/version"
)

// self is how this replica is shown on the others' status pages.
func self(listener net.Listener) lease.Replica {
	host, _ := os.Hostname() // the process id alone will do
	r := lease.Replica{Name: host + "/" + strconv.Itoa(os.Getpid())}
	if listener != nil {
		ip, port, _ := net.SplitHostPort(listener.Addr().String())
		if !net.ParseIP(ip).IsUnspecified() {
			host = ip
		}
		r.Address = "http://" + net.JoinHostPort(host, port)
	}
	return r
}

func (d *Daemon) serve(ctx context.Context) {
	server := &http.Server{
		Handler:           status.Handler(d.Controller, d.history, status.Options{Token: d.options.Token, Hosts: d.options.Hosts, Version: version.String()}),
		ErrorLog:          slog.NewLogLogger(d.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	d.Log.Info("serving the status page", "address", "http://"+d.options.Listener.Addr().String())
	if err := server.Serve(d.options.Listener); !errors.Is(err, http.ErrServerClosed) {
		d.Log.Error("the status page has stopped", "error", err)
	}
}
