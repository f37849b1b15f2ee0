package report

import (
	"bytes"
	_ "embed" // for the style sheet
	"fmt"
	"html"
	"io"
	"math"
	"time"

	"github.com/spillway/spillway/internal/sim"
)

//go:embed page.css
var styles string

// Points is how many parts of a run the charts can tell apart.
const Points = 720

const colours = 6

// A page is HTML in the making. It does without html/template, whose use of
// reflection would keep every method of the AWS clients in the binary.
type page struct{ bytes.Buffer }

// add writes markup, with every string argument escaped.
func (p *page) add(markup string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = html.EscapeString(text)
		}
	}
	fmt.Fprintf(p, markup, args...)
}

// HTML writes the report as one page, which has no script and loads nothing.
func (r *Report) HTML(w io.Writer) error {
	p := new(page)
	p.add(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s</title>`, r.title())
	p.WriteString("\n<style>\n" + styles + "</style>\n")
	p.add("<h1>%s</h1>\n<p>Spillway's own policy against a model of the queue and its tasks. A wait runs from a message's arrival to the end of its job.</p>\n", r.title())
	p.figures(r)
	for _, c := range []chart{
		{"Arrivals", "messages a second", r.Runs[:1], 0, func(p sim.Point) float64 { return p.Arrivals }},
		{"Tasks", "starting ones included", r.Runs, 0, func(p sim.Point) float64 { return p.Tasks }},
		{"Wait", "the longest, in seconds", r.Runs, r.LateAfter, func(p sim.Point) float64 { return p.Wait }},
		{"Backlog", "messages, at its highest", r.Runs, 0, func(p sim.Point) float64 { return float64(p.Backlog) }},
	} {
		p.chart(r, c)
	}
	p.add("<p>Times count from %s.</p>\n<h2>What this rests on</h2>\n<div class=wide><table><tbody>\n", r.Start.Format(time.RFC1123))
	for _, s := range r.Settings {
		p.add("<tr><th scope=row>%s<td>%s<td><code>%s</code>\n", s.Name, s.Value, s.source())
	}
	p.add("</table></div>\n")
	for _, note := range r.Notes {
		p.add("<p>%s</p>\n", note)
	}
	_, err := p.WriteTo(w)
	return err
}

func (p *page) figures(r *Report) {
	p.add("<div class=wide><table><thead><tr><td>")
	for i, run := range r.Runs {
		p.add(`<th scope=col class="key c%d">%s`, i%colours, run.Config)
	}
	p.add("\n<tbody>\n")
	for _, row := range r.rows() {
		p.add("<tr><th scope=row>%s", row[0])
		for _, cell := range row[1:] {
			p.add("<td>%s", cell)
		}
		p.add("\n")
	}
	p.add("</table></div>\n")
}

type chart struct {
	title, unit string
	runs        []Run
	limit       float64 // drawn as a dashed line, if positive
	value       func(sim.Point) float64
}

// The plot's place in a chart.
const left, top, width, height = 80.0, 10.0, 880.0, 150.0

func (p *page) chart(r *Report, c chart) {
	p.add("<h2>%s <small>%s</small></h2>\n", c.title, c.unit)
	if len(c.runs) > 1 {
		p.add("<div class=legend>")
		for i, run := range c.runs {
			p.add(`<span class="key c%d">%s</span> `, i%colours, run.Config)
		}
		p.add("</div>\n")
	}
	most := max(c.limit*1.1, 1)
	for _, run := range c.runs {
		for _, point := range run.series {
			most = max(most, c.value(point))
		}
	}
	step := roundStep(most / 5)
	steps := math.Ceil(most / step)
	y := func(value float64) float64 { return top + height*(1-value/(steps*step)) }

	p.add(`<div class=wide><svg viewBox="0 0 990 185" role="img" aria-label="%s over time, %s">`, c.title, c.unit)
	for i := range int(steps) + 1 {
		value := float64(i) * step
		p.add(`<line x1="%g" x2="%g" y1="%.1f" y2="%.1[3]f"/><text x="%g" y="%.1[3]f" dy="4" text-anchor="end">%[5]s</text>`, left, left+width, y(value), left-8, Number(value))
	}
	size, unit := unitFor(r.Seconds / 2)
	for i, gap := 0.0, roundStep(r.Seconds/size/12); i*gap*size <= r.Seconds; i++ {
		p.add(`<text x="%.1f" y="%g" text-anchor="middle">%s %s</text>`, left+width*i*gap*size/r.Seconds, top+height+18, Number(i*gap), unit)
	}
	for i, run := range c.runs {
		if len(c.runs) == len(r.Runs) {
			p.add("\n"+`<polyline class="c%d" points="`, i%colours)
		} else {
			p.add("\n" + `<polyline points="`)
		}
		for j, point := range run.series {
			p.add("%.1f,%.1f ", left+width*(float64(j)+0.5)/float64(len(run.series)), y(c.value(point)))
		}
		p.add(`"/>`)
	}
	if c.limit > 0 {
		p.add(`<line class="limit" x1="%g" x2="%g" y1="%.1f" y2="%.1[3]f"/><text x="%[2]g" y="%.1[3]f" dx="4" dy="4">late</text>`, left, left+width, y(c.limit))
	}
	p.add("</svg></div>\n")
}

// roundStep is the least 1, 2 or 5 times a power of ten that is at least x.
func roundStep(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= x {
			return factor * power
		}
	}
	return 10 * power
}
