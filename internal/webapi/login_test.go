package webapi_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway/spillway/internal/cloud"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/sandbox"
	"github.com/spillway/spillway/internal/sandbox/fakevault"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/webapi"
)

func connect(t *testing.T, access config.Access, vault secret.Vault, server http.HandlerFunc) *webapi.Client {
	t.Helper()
	client, err := webapi.New(webapi.Options{URL: "http://127.0.0.1:2", Access: access, Vault: vault, Timeout: time.Second, Transport: sandbox.InMemory{Handler: server}})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func wantStatus(t *testing.T, client *webapi.Client, want int) {
	t.Helper()
	if reply, err := client.Get(t.Context(), "/"); err != nil || reply.Status != want {
		t.Errorf("got HTTP %d, %v; want %d", reply.Status, err, want)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestARotatedPasswordIsReadAgainAfterA401(t *testing.T) {
	aws, file := sandbox.NewAWS(), filepath.Join(t.TempDir(), "password")
	vault := fakevault.New(aws)
	for ref, store := range map[secret.Ref]func(string){
		{Env: "PASSWORD"}:                        func(p string) { t.Setenv("PASSWORD", p) },
		{File: file}:                             func(p string) { write(t, file, "\ufeff"+p+"\r\n") },
		{SSM: "/prod/password"}:                  func(p string) { vault.SetParameter("/prod/password", p) },
		{SecretsManager: "prod", JSONKey: "key"}: func(p string) { vault.SetSecret("prod", fmt.Sprintf(`{"key":%q}`, p)) },
	} {
		var current string
		client := connect(t, config.Access{Username: "me", PasswordFrom: &ref}, cloud.NewAccounts(aws.Config()), func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password != current {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		for _, current = range []string{"0017", " new $one: é "} {
			store(current)
			wantStatus(t, client, http.StatusOK)
			wantStatus(t, client, http.StatusOK)
		}
	}
	if n := aws.Calls("ssm:GetParameter"); n != 2 {
		t.Errorf("the parameter was read %d times, want 2", n)
	}
}

func TestOAuthTokensAreKeptAndRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issued, valid := 0, ""
		oauth := &config.OAuth{TokenURL: "http://127.0.0.1:3/token", ClientID: "id", ClientSecret: secret.New("hush"), Scopes: []string{"read"}}
		client := connect(t, config.Access{OAuth: oauth}, nil, func(w http.ResponseWriter, r *http.Request) {
			if id, password, _ := r.BasicAuth(); r.URL.Port() == "3" && id+password+r.FormValue("grant_type")+r.FormValue("scope") == "idhushclient_credentialsread" {
				issued++
				valid = fmt.Sprint("token", issued)
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"access_token":%q,"expires_in":600}`, valid)
			} else if r.Header.Get("Authorization") != "Bearer "+valid {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		for want, event := range []func(){func() {}, func() { time.Sleep(time.Hour) }, func() { valid = "revoked" }} {
			event()
			wantStatus(t, client, http.StatusOK)
			wantStatus(t, client, http.StatusOK)
			if issued != want+1 {
				t.Errorf("%d tokens were issued, want %d", issued, want+1)
			}
		}
	})
}

func TestSecretsStayOutOfErrorsAndOtherHosts(t *testing.T) {
	oauth := &config.OAuth{TokenURL: "http://127.0.0.1:3/token", ClientID: "id", ClientSecret: secret.New("hush")}
	echo := connect(t, config.Access{OAuth: oauth}, nil, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"bad hush","error_description":"hush"}`)
	})
	if _, err := echo.Get(t.Context(), "/"); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
	redirect := connect(t, config.Access{Username: "me", Password: secret.New("hush")}, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Port() != "2" {
			t.Error("the redirect was followed")
		}
		http.Redirect(w, r, "http://127.0.0.1:4/", http.StatusTemporaryRedirect)
	})
	wantStatus(t, redirect, http.StatusTemporaryRedirect)
	if got := redirect.Quote("hush, or bWU6aHVzaA=="); got != "[secret], or [secret]" {
		t.Errorf("quoted as %q", got)
	}
}
