package status

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// With Trusted Types required and no policy allowed, the browser refuses to parse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// checkHost stops DNS rebinding, in which another site points its own name at this server and so may read
// the answers. On loopback the check is always on. Elsewhere callers come by names that we cannot know,
// so it is on once those have been listed.
func (s *server) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		checked := len(s.Hosts) > 0 || local != nil && local.IP.IsLoopback()
		host := hostName(r.Host)
		listed := slices.ContainsFunc(s.Hosts, func(allowed string) bool { return hostName(allowed) == host })
		if checked && registrable(host) && !listed {
			refuse(w, http.StatusForbidden, "this server does not go by the name %q: use its address, or add the name to %s", host, HostsVariable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

// registrable reports whether a stranger could own the name in public DNS.
func registrable(host string) bool {
	_, err := netip.ParseAddr(host)
	return err != nil && strings.Contains(host, ".") && !strings.HasSuffix(host, ".localhost") && !strings.HasSuffix(host, ".internal")
}

// steering guards a call that changes something.
func (s *server) steering(next http.HandlerFunc) http.Handler {
	sameSite := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case sameSite.Check(r) != nil:
			refuse(w, http.StatusForbidden, "a change cannot be made from another site's page")
		case s.Token.Reveal() == "":
			refuse(w, http.StatusForbidden, "changes are turned off: start the controller with %s set to a long random text, and give callers the same", TokenVariable)
		case !s.bearsToken(r):
			w.Header().Set("WWW-Authenticate", `Bearer realm="spillway"`)
			refuse(w, http.StatusUnauthorized, "the token is missing or wrong: it must be the controller's %s", TokenVariable)
		default:
			next(w, r)
		}
	})
}

func (s *server) bearsToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests are of one length, so the comparison does not reveal the token's.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.Token.Reveal()))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}
