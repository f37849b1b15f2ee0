package page_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/status"
	"github.com/spillway/spillway/internal/status/statustest"
)

const (
	token   = "the-token"
	openers = "#services .opener"
)

func shop() statustest.Setup {
	return statustest.Setup{
		Services: []string{"prod/orders", "prod/mail", "prod/thumbnails"}, Tiers: []string{"shop"},
		Options: status.Options{Token: secret.New(token), Version: "v1.2.3"},
	}
}

func shortage(reason string) controller.TierStatus {
	return controller.TierStatus{SpotWanted: 8, SpotReady: 3, OnDemandWanted: 7, OnDemandReady: 5, Backfill: 5, Reason: reason}
}

func TestFollowsTheController(t *testing.T) {
	rig, b := statustest.Start(t, shop()), launch(t)
	b.open(serve(t, rig.Handler))
	b.see("#verdict", "No problems")
	b.see("#version", "v1.2.3")

	rig.SetBacklog("prod/orders", 120)
	b.see("#services .row", "12 / 12")
	b.see(".decisions li", "1 → 12messageCount 120")
	b.see(".charts", "120 messages")
	b.await(`document.querySelector(".charts .line.green").getBBox().height > 20`, "true")

	rig.SetBacklog("prod/thumbnails", 900)
	b.see(openers, "prod/thumbnails")
	b.see("#problems", "at-maximum")
	b.see("#problems", "Raise the maximum")
	b.await("document.title", "(1) Spillway")

	rig.SetTier(shortage("Spot is 5 short of 8"))
	b.see("#tiers .row", "3 / 8")
	b.click("#tiers .opener")
	b.see("#tiers .decisions", "0 → 5Spot is 5 short of 8")

	rig.Break(errors.New("connection refused"))
	b.see("#sources .row", "connection refused")
	b.see("#verdict-note", "3 of 3 services affected")
	b.see("#services [data-is=backlog]", "–")
	b.shoot("outage")
}

func TestHostileNamesStayText(t *testing.T) {
	name := statustest.Hostile
	rig, b := statustest.Start(t, statustest.Setup{
		Services: []string{name, "prod/" + strings.Repeat("long", 60)}, Tiers: []string{name}, Source: name, Options: status.Options{Version: name},
	}), launch(t)
	b.open(serve(t, rig.Handler))
	b.see("#verdict", "No problems")
	rig.SetTier(shortage(name))
	rig.Break(errors.New(name))
	rig.Controller.Report(controller.ProblemReload, errors.New(name))
	b.click("#tiers .opener")
	for _, place := range []string{openers, "#services td.why", ".facts", "#tiers .opener", "#tiers .decisions", "#sources .plain", "#sources td.why", "#problems", "#version"} {
		b.see(place, name)
	}
	b.count("img", 1) // the logo
	b.await("document.documentElement.scrollWidth <= innerWidth", "true")
	b.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin + "/"))`, "true")
	b.shoot("wide")

	// The name also survives the trip through the address.
	b.open(b.eval("location.href"))
	b.see(".facts", name)
}

func TestFiveThousandServices(t *testing.T) {
	rig, b := statustest.Start(t, statustest.Setup{Services: statustest.Names(5000), Tiers: statustest.Names(1000)}), launch(t)
	rig.DeleteQueue("prod/worker-4321")
	address := serve(t, rig.Handler)
	b.open(address)
	b.see(openers, "prod/worker-4321")
	b.see("#pages", "1–50 of 5,000")
	b.count(openers, 50)
	b.see("#tiers .shown", "50 of 1,000")
	b.await(`performance.getEntriesByType("resource").every(r => r.decodedBodySize < 60000)`, "true")
	b.shoot("first")

	b.click(`#pages [value="1"]`)
	b.focusOn("prod/worker-0049")
	b.press("/WORKER-499")
	b.count(openers, 10)
	b.see(openers, "prod/worker-4990")
	b.press("x")
	b.see("#nothing", "No service matches")

	b.click("#problems .link")
	b.focusOn("prod/worker-4321")
	b.see("#services td.why", "no such queue")

	b.open(address + "#service=" + url.QueryEscape("prod/worker-2500"))
	b.see(openers+"[aria-expanded=true]", "prod/worker-2500")
}

func BenchmarkFiveThousandServices(b *testing.B) {
	rig, tab := statustest.Start(b, statustest.Setup{Services: statustest.Names(5000), Interval: 15 * time.Second}), launch(b)
	address := serve(b, rig.Handler)
	// until gives the milliseconds from start to the frame in which a selector matches.
	until := func(start, selector string) float64 {
		ms, _ := strconv.ParseFloat(tab.eval(fmt.Sprintf(`(async (start) => {
			do await new Promise(requestAnimationFrame); while (!document.querySelector(%q));
			return performance.now() - start })(%s)`, selector, start)), 64)
		return ms
	}
	var load, search float64
	for b.Loop() {
		tab.open(address)
		load += until("0", ".charts .line")
		search += until(`(() => { const s = document.querySelector("#search"); s.value = "4321"; s.dispatchEvent(new Event("input")); return performance.now() })()`, "#pages[hidden]")
	}
	b.ReportMetric(load/float64(b.N), "ms/load")
	b.ReportMetric(search/float64(b.N), "ms/search")
}

func TestKeyboard(t *testing.T) {
	rig, b := statustest.Start(t, shop()), launch(t)
	b.open(serve(t, rig.Handler))
	b.see(".charts", "5 messages")
	b.press("/")
	b.focusOn("search")
	b.press(kb.ArrowDown + kb.ArrowDown + "j")
	b.focusOn("prod/thumbnails")

	// The row jumps to the top, and the focus goes with it.
	rig.SetBacklog("prod/thumbnails", 900)
	b.see(openers, "prod/thumbnails")
	b.focusOn("prod/thumbnails")

	b.press(kb.Enter)
	b.see(".charts", "900 messages")
	b.press(kb.Tab + strings.Repeat(kb.ArrowLeft, 120))
	b.see(".charts", "5 messages")
	b.press(kb.Escape)
	b.count(".detail", 0)
	b.focusOn("prod/thumbnails")
	b.press(kb.ArrowUp)
	b.focusOn("search")
}

func TestPauseAndResume(t *testing.T) {
	rig, b := statustest.Start(t, shop()), launch(t)
	b.open(serve(t, rig.Handler))
	b.click("summary")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=count]"), "7"), chromedp.SendKeys(chromedp.CSS("[name=token]"), "the-"+kb.Enter))
	b.see("output", "the token is missing or wrong")
	b.press("token" + kb.Enter)
	b.see("output", "Paused.")
	b.see("#services .row", "7 / 7")
	b.see(".facts", "paused at 7 until")
	b.await(`localStorage.length + sessionStorage.length + document.cookie + location.href.includes("token")`, "0false")
	b.shoot("paused")

	b.click("[value=resume]")
	b.see("#services .row", "1 / 1")
}

// Another site's page can neither steer, even if it has the token, nor read by pointing its own name at loopback.
func TestAnotherSite(t *testing.T) {
	rig, b := statustest.Start(t, shop()), launch(t)
	var posts atomic.Int32
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rig.Handler.ServeHTTP(w, r); r.Method == http.MethodPost {
			posts.Add(1)
		}
	}))
	renamed := func(address string) string { return strings.Replace(address, "127.0.0.1", "other.example", 1) }
	b.open(renamed(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") }))))
	for _, mode := range []string{"cors", "no-cors"} {
		b.await(fmt.Sprintf(`fetch(%q, {method: "POST", mode: %q, headers: {Authorization: "Bearer %s"}, body: '{"service":"prod/orders"}'}).catch(e => e.name)`,
			address+"/api/v1/pause", mode, token), "TypeError")
	}
	programs.Await(t, "the post that needs no preflight", func() bool { return posts.Load() > 0 })
	if s, _ := rig.Controller.Service("prod/orders"); s.Pause != nil {
		t.Error("the service was paused")
	}

	b.open(renamed(address) + "/api/v1/status")
	b.see("body", "does not go by the name")
}

// leastContrast is the lowest WCAG ratio of any visible text to the layers of colour behind it.
const leastContrast = `(() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const layer of layers) { pen.fillStyle = layer; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => (c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
  const texts = [...document.querySelectorAll("body *")].filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim()));
  return Math.min(...texts.map((e) => luminance([getComputedStyle(e).color]) / luminance(behind(e))).map((r) => Math.max(r, 1 / r)));
})()`

func TestPhoneAndDarkMode(t *testing.T) {
	setup := shop()
	setup.Services = append(setup.Services, "prod/"+strings.Repeat("long", 20))
	rig, b := statustest.Start(t, setup), launch(t)
	rig.SetBacklog("prod/mail", 1234567)
	rig.SetTier(shortage("Spot is 5 short of 8"))
	if err := rig.Controller.Hold(t.Context(), "prod/orders", &controller.Pause{}); err != nil {
		t.Fatal(err)
	}
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.open(serve(t, rig.Handler))
	b.see(openers, "prod/mail")
	b.do(chromedp.Tap(chromedp.CSS(openers)))
	b.see(".decisions", "1 → 20")
	b.await(`[...document.querySelectorAll("body *")].filter(e => e.getBoundingClientRect().right > 360).map(e => e.outerHTML)`, "")

	for scheme, dark := range map[string]string{"light": "false", "dark": "true"} {
		b.scheme(scheme)
		b.await(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 64`, dark)
		if ratio, _ := strconv.ParseFloat(b.eval(leastContrast), 64); ratio < 4.5 || ratio > 21 {
			t.Errorf("%s: some text has a contrast of %.2f, want 4.5", scheme, ratio)
		}
		b.shoot(scheme)
	}
}

func TestStandbyAndDryRun(t *testing.T) {
	b, setup := launch(t), shop()
	setup.Leader = controller.Leader{Name: "replica-a", Address: "http://127.0.0.1:9"}
	b.open(serve(t, statustest.Start(t, setup).Handler))
	b.see("#verdict", "Standing by")
	b.see("#verdict-note", "replica-a leads")
	b.await(`document.querySelector("#leader-link").href`, "http://127.0.0.1:9/")
	b.shoot("standby")

	setup.Leader.Address = "javascript://%0aalert(1)"
	b.open(serve(t, statustest.Start(t, setup).Handler))
	b.see("#verdict", "Standing by")
	b.count("#leader-link[href]", 0)

	rig := statustest.Start(t, statustest.Setup{Services: setup.Services, DryRun: true})
	rig.SetBacklog("prod/orders", 50)
	b.open(serve(t, rig.Handler))
	b.see("#dry-note", "It changes nothing")
	b.see("#services .row", "1 / 1 → 5")
	b.see(".decisions", "Not made")
	b.click("summary")
	b.see("[data-is=locked]", status.TokenVariable)
	b.shoot("dry-run")
}

func TestLostControllerBehindAProxy(t *testing.T) {
	rig, b := statustest.Start(t, shop()), launch(t)
	var down atomic.Bool
	b.open(serve(t, http.StripPrefix("/spillway", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "gone", http.StatusBadGateway)
		} else {
			rig.Handler.ServeHTTP(w, r)
		}
	}))) + "/spillway/")
	b.see("#pulse", "Live")
	down.Store(true)
	b.see("#offline", "HTTP 502. What follows is from")
	b.shoot("lost")
	down.Store(false)
	b.see("#pulse", "Live")
	b.count("#offline[hidden]", 1)
}
