package config_test

import (
	"testing"

	"github.com/spillway/spillway/internal/config"
)

func TestATokenEndpointIsKeptAsWritten(t *testing.T) {
	for _, want := range []string{"https://login.example.com/o/token/", "https://login.example.com/token?p=policy"} {
		var o config.OAuth
		if err := o.TokenURL.UnmarshalText([]byte(want)); err != nil || string(o.TokenURL) != want {
			t.Errorf("got %q and %v, want %q", o.TokenURL, err, want)
		}
	}
}
