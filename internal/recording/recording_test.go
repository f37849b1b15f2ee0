package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	fastjson "github.com/segmentio/encoding/json"
	"golang.org/x/text/encoding/unicode"

	"github.com/spillway/spillway/internal/policy"
)

const clean = `{"time":"2027-01-04T00:00:05Z","service":"prod/orders","messageCount":120,"desired":3,"running":3}`

func TestEveryFieldComesBack(t *testing.T) {
	want := policy.Reading{
		Time: time.Date(2027, 1, 4, 0, 0, 5, 123456789, time.UTC), Interval: 8200 * time.Millisecond,
		Desired: 1_000_000, Running: 2, Deploying: true, LateCounts: true, Pause: &policy.Pause{Count: new(0)},
		Metrics: []policy.Metric{{Name: policy.CPU, Value: policy.Known(61.5)}},
		Queue: policy.Queue{
			MessageCount: policy.Known(0), MessageReceiveRate: policy.Known(0.1), MessagesReceived: policy.Known(1 << 52),
			SpoolUsage: policy.Known(7), Unacknowledged: policy.Known(4), Origin: "b", Partial: true, Approximate: true,
			Feeds: policy.ConsumerLimit{Kind: policy.LimitPartitions, Tasks: 12},
		},
	}
	line, err := Marshal("a/b", want)
	if err != nil {
		t.Fatal(err)
	}
	service, got, err := NewReader(bytes.NewReader(line)).Next()
	if diff := cmp.Diff(want, got); err != nil || service != "a/b" || diff != "" {
		t.Errorf("%s: %q, %v\n%s", line, service, err, diff)
	}
}

func TestSpellingsGiveTheSameReading(t *testing.T) {
	want := policy.Reading{Time: time.Date(2027, 1, 4, 0, 0, 5, 0, time.UTC), Desired: 3, Running: 3, Queue: policy.Queue{MessageCount: policy.Known(120)}}
	powerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean + "\r\n")
	files := []string{clean, powerShell, "\ufeff\r\n\ufeff" + clean + " \r\n\r\n"}
	for _, change := range [][2]string{
		{"T", " "}, {"Z", "+0000"}, {"00:00:05Z", "01:00:05.000+01"}, {":3", ":3.0"}, {`,"running":3`, ""},
		{"}", `,"later":{"a":[1]}}`}, {"}", `,"messageReceiveRate":null,"messagesReceived":-1}`},
	} {
		files = append(files, strings.ReplaceAll(clean, change[0], change[1]))
	}
	for _, file := range files {
		r := NewReader(strings.NewReader(file))
		if _, got, err := r.Next(); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: %+v, %v", file, got, err)
		}
		if _, _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("%q ends with %v", file, err)
		}
	}
}

func TestMistakesNameTheLineAndTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"Z", "", "is not a time with a zone"},
		{"Z", "+24:00", "is not a time with a zone"},
		{"120", `"120"`, `"messageCount" must be a number`},
		{"120", "NaN", `NaN,`},
		{`"desired":3`, `"desired":2.5`, "whole number"},
		{`"desired":3`, `"desired":1e30`, "whole number"},
		{`"desired":3,`, "", `needs "time", "service" and "desired"`},
		{`"running":3}`, `"runn`, "cut short"},
		{clean, "[" + clean + "]", "holds a JSON array"},
		{clean, clean + "\r" + clean, "one JSON object on each line"},
		{"prod", strings.Repeat("x", MaxLine), "longer than 1 MiB"},
	} {
		r := NewReader(strings.NewReader(clean + "\n" + strings.Replace(clean, c[0], c[1], 1)))
		_, _, first := r.Next()
		if _, _, err := r.Next(); first != nil || err == nil || !strings.HasPrefix(err.Error(), "line 2") || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40q: %v, want %q", c[1], err, c[2])
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(clean)
	f.Add(strings.Replace(clean, "}", `,"pause":{"count":1},"metrics":{"a":1},"intervalSeconds":2}`, 1))
	f.Fuzz(func(t *testing.T, file string) {
		service, r, err := NewReader(strings.NewReader(file)).Next()
		if err != nil {
			return
		}
		line, err := Marshal(service, r)
		if err != nil {
			return // an offset can move a time out of the years that JSON has
		}
		again, r2, err := NewReader(bytes.NewReader(line)).Next()
		if err != nil || again != service || !r2.Time.Equal(r.Time) || r2.Queue != r.Queue || r2.Desired != r.Desired || r.Desired < 0 {
			t.Fatalf("%s came back as %+v, %v", line, r2, err)
		}
	})
}

func FuzzDecodersAgree(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte(strings.Replace(clean, "}", `,"pause":{"count":1},"metrics":{"a":1e3,"b":null},"later":[{}],"Origin":"\u00e9"}`, 1)))
	f.Fuzz(func(t *testing.T, text []byte) {
		var fast, standard line
		if fastjson.Unmarshal(text, &fast) != nil {
			return
		}
		if err := json.Unmarshal(text, &standard); err != nil || !cmp.Equal(fast, standard) {
			t.Fatal(err, cmp.Diff(fast, standard))
		}
	})
}
