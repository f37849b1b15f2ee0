// Package page_test drives the status page in headless Chromium, and has promtool judge the metrics and alerts.
package page_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/harness"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the page in")

// A browser fails its test on any exception or breach of the content policy.
type browser struct {
	testing.TB
	ctx context.Context
}

func launch(t testing.TB) browser {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(programs.Find(t, "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Every name is either this machine or nothing.
		chromedp.Flag("host-resolver-rules", "MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true),
	})
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopAllocator := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, stop := chromedp.NewContext(ctx)
	var watching sync.WaitGroup
	t.Cleanup(func() { stop(); stopAllocator(); watching.Wait() })
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("the browser's console: %s", m)
			}
		}
	})
	return browser{t, ctx}
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) open(url string) {
	b.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

func (b browser) press(keys string)     { b.Helper(); b.do(chromedp.KeyEvent(keys)) }
func (b browser) click(selector string) { b.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

func (b browser) scheme(name string) {
	b.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}

func (b browser) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b browser) awaitMatch(expression, want string, match func(got, want string) bool) {
	b.Helper()
	var got string
	if !harness.Await(time.Minute, func() bool { got = b.eval(expression); return match(got, want) }) {
		b.shoot("failure")
		b.Fatalf("%s is %q, want %q", expression, got, want)
	}
}

// await waits for a script's value.
func (b browser) await(expression, want string) {
	b.Helper()
	b.awaitMatch(expression, want, func(got, want string) bool { return got == want })
}

// see waits for the first visible element of a selector to hold some text.
func (b browser) see(selector, text string) {
	b.Helper()
	b.awaitMatch(fmt.Sprintf("[...document.querySelectorAll(%s)].find(e => e.checkVisibility())?.textContent", quote(selector)), text, strings.Contains)
}

func (b browser) count(selector string, want int) {
	b.Helper()
	b.await(fmt.Sprintf("document.querySelectorAll(%s).length", quote(selector)), fmt.Sprint(want))
}

func (b browser) focusOn(text string) {
	b.Helper()
	b.await("document.activeElement.id || document.activeElement.textContent", text)
}

func (b browser) shoot(name string) {
	b.Helper()
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, b.Name()+"-"+name+".png"), picture, 0o644)
	}
	if err != nil {
		b.Fatal(err)
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}
