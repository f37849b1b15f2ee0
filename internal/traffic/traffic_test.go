package traffic

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// perMinute lists the arrivals of each minute.
func perMinute(t *Traffic) string {
	minutes := make([]float64, (t.Duration+time.Minute-1)/time.Minute)
	for at := time.Duration(0); at < t.Duration; at += time.Second {
		minutes[at/time.Minute] += t.Rate(at)
	}
	return fmt.Sprintf("%.0f", minutes)
}

func table(header, format string, values ...string) string {
	for i, value := range values {
		header += "\n" + strings.Replace(time.Date(2026, 3, 14, 13, 30+i, 0, 0, time.UTC).Format(format), "#", value, 1)
	}
	return header + "\n"
}

const iso = "2006-01-02 15:04:05,#"

func spellings() map[string]string {
	plain := []string{"600", "1200", "90"}
	clean := table("time,messages", iso, plain...)
	excel, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	return map[string]string{
		"clean":                   clean,
		"no header":               table("", iso, plain...),
		"CloudWatch console":      table("Id,m1\nStatusCode,Complete\nMessages,\nFull label,AWS/SQS QueueName:orders NumberOfMessagesSent Sum 60\nLabel,NumberOfMessagesSent", "2006/01/02 15:04:05,#", plain...),
		"AWS CLI":                 "DATAPOINTS\t90.0\t2026-03-14T13:32:00+00:00\tCount\nDATAPOINTS\t600.0\t2026-03-14T13:30:00+00:00\tCount\nDATAPOINTS\t1200.0\t2026-03-14T13:31:00+00:00\tCount\n",
		"Grafana raw":             "\ufeff\"Time\",\"sum(rate(sent_total{q=\"\"a\"\"}[1m]))\"\r\n1773495000000,10\r\n1773495060000,20\r\n1773495120000,1.5\r\n",
		"Grafana formatted":       table("sep=,\nTime,orders", iso, "600", "1.20 K", "90"),
		"Grafana units":           table("Time,orders", iso, "10 req/s", "20 req/s", "1.50 req/s"),
		"UTF-16 and tabs":         excel,
		"old Mac":                 strings.ReplaceAll(clean, "\n", "\r"),
		"American":                table("When,Count", "1/2/06 3:04 PM,#", "600", `"1,200.0"`, "90"),
		"German":                  table("Zeit;Anzahl", "02.01.2006 15:04;#", "600,0", "1.200,0", "90,0"),
		"day first":               table("t,n", "02/01/2006 15:04,#", plain...),
		"date and time":           table("date,time,n", "2006-01-02,15:04,#", plain...),
		"reversed":                table("n,time,remark", "#,2006-01-02T15:04:05.000Z,ok", plain...),
		"title and total":         table("2026 report\n,\ntime,n", iso, plain...) + "Total,1890\n,\n",
		"day numbers":             "time,n\n46095.5625,600\n46095.5631944444,1200\n46095.5638888889,90\n",
		"zones":                   "2026-03-14T14:30:00+01:00,600\n2026-03-14 13:31:00 UTC,1200\n2026-03-14 08:32:00 -0500,90",
		"nanoseconds":             "time,n\n1773495000000000000,600\n1773495060000000000,1200\n1773495120000000000,90\n",
		"per hour":                table("time,messages per hour", iso, "36000", "72000", "5400"),
		"recording after a crash": strings.Replace(recorded("a/b", `"messagesReceived":0`, `"messagesReceived":600`, `"messagesReceived":1800`, `"messagesReceived":1890`), "\n", "\n{\"time\":\"20\n", 2),
		"recording":               recorded("a/b", `"messagesReceived":100`, `"messagesReceived":700`, `"messagesReceived":5,"messageReceiveRate":20`, `"messagesReceived":95`),
	}
}

func recorded(service string, fields ...string) (file string) {
	for i, f := range fields {
		file += fmt.Sprintf(`{"time":"2026-03-14T13:%d:00Z","service":%q,"desired":3,%s}`+"\n", 30+i, service, f)
	}
	return file
}

func TestSpellingsGiveTheSameTraffic(t *testing.T) {
	for name, file := range spellings() {
		got, err := Read(strings.NewReader(file), Options{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if arrivals := perMinute(got); arrivals != "[600 1200 90]" || got.Start.Format(time.RFC3339) != "2026-03-14T13:30:00Z" {
			t.Errorf("%s: %s from %s", name, arrivals, got.Start)
		}
	}
}

func TestTimesNeedNoDate(t *testing.T) {
	for _, file := range []string{
		"time,n\n23:58,1\n23:59,2\n00:00,3\n",
		"time,n\n00:01,3\n00:00,2\n23:59,1\n",
		"time,n\n10:02,3\n10:00,1\n10:01,2\n",
		"second,n\n0,1\n60,2\n120,3\n",
		"n;Time (min)\n1;0,5\n2;1,5\n3;2,5\n",
	} {
		if got, err := Read(strings.NewReader(file), Options{}); err != nil {
			t.Errorf("%q: %v", file, err)
		} else if perMinute(got) != "[1 2 3]" {
			t.Errorf("%q: %.80s", file, perMinute(got))
		}
	}
}

func TestUnclearFilesNameTheCauseUntilAnOptionSettlesIt(t *testing.T) {
	for _, c := range []struct {
		file, message string
		option        Options
		want          string
	}{
		{"t,n\n03/04/2026 10:00,1\n03/04/2026 10:01,2", "line 2: the date may be 3 April 2026 or 4 March 2026", Options{Dates: MonthFirst}, "[1 2]"},
		{table("t;n", "2006-01-02 15:04;#", "900", "1.234"), "line 3: the number may be 1.234 or 1234", Options{Decimal: DecimalComma}, "[900 1234]"},
		{table("t,n", iso, "900", `"1,234"`), "line 3: the number may be 1234 or 1.234", Options{Decimal: DecimalPoint}, "[900 1234]"},
		{table("t,sent,deleted", iso, "5,", "6,2"), `line 3: both column 2 ("sent") and column 3 ("deleted")`, Options{Column: "Deleted"}, "[0 2]"},
		{table("t,sent_total", iso, "50", "70", "", "90", "5"), "may be a running total", Options{Values: Totals}, "[20 10 10 5]"},
		{table("t,ApproximateNumberOfMessagesVisible", iso, "1", "2"), "looks like a backlog", Options{Values: PerSecond}, "[60 120]"},
		{table("Full label,AWS/SQS NumberOfMessagesSent Average 60\nLabel,sent", iso, "1", "2"), "export the statistic Sum", Options{Values: Counts}, "[1 2]"},
		{recorded("a/b", `"messageReceiveRate":1`) + recorded("a/c", `"messagesReceived":1`, `"messagesReceived":8`), "several services", Options{Service: "a/c"}, "[7]"},
		{file: table("t,n", iso, "about 9", "2", "3"), message: `line 2: "about 9" in column 2 ("n") is not a number`},
		{file: table("t,n", iso, "1", "-2"), message: `line 3: "-2"`},
		{file: table("t,n", iso, "1", "1,200"), message: "line 3: it has 3 cells"},
		{file: table("t,n", iso, "1", "1e30"), message: "line 3: that is more than"},
		{file: table("t,n\n2026-13-45 10:00,4", iso, "1", "2"), message: `line 2: "2026-13-45 10:00" is not a time`},
		{file: table("t,n\n2016-03-14 10:00,4", iso, "1"), message: "line 3 is more than 366 days after line 2"},
		{file: table(table("t,n", iso, "1"), iso, "1"), message: "line 4 has the same time as line 2"},
		{file: table(table("t,n", iso, "1")+"t,m", iso, "1"), message: "line 3: \"t\" is not a time, and more data follows"},
		{file: table("t,n", iso, "1"), message: "line 2 is the only row"},
		{file: "time,n\n", message: "no row has both a time and a number"},
		{file: "PK\x03\x04\x00", message: "not a text file"},
		{file: recorded("a/b", `"messageCount":1`, `"messageCount":2`), message: "needs two readings with messagesReceived"},
	} {
		if _, err := Read(strings.NewReader(c.file), Options{}); err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%q: error %v, want %q", c.file, err, c.message)
		}
		if c.want == "" {
			continue
		}
		if got, err := Read(strings.NewReader(c.file), c.option); err != nil {
			t.Errorf("%q with %+v: %v", c.file, c.option, err)
		} else if perMinute(got) != c.want {
			t.Errorf("%q with %+v: %s, want %s", c.file, c.option, perMinute(got), c.want)
		}
	}
}

func TestMissingRowsAreQuietAndMentioned(t *testing.T) {
	got, err := Read(strings.NewReader("10:00,\n10:01,6\n10:04,7\n10:07,8\n"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if perMinute(got) != "[0 6 0 0 7 0 0 8]" || !strings.Contains(got.Notes[1], "5m0s") {
		t.Errorf("%s, %q", perMinute(got), got.Notes)
	}
}

func TestPatternsReachTheirPeakAndRepeat(t *testing.T) {
	for _, name := range []string{"burst", "day", "ramp"} {
		p, peak := Pattern(name, 200), 0.0
		for at := time.Duration(0); at < p.Duration; at += time.Minute {
			if peak = max(peak, p.Rate(at)); p.Rate(at) != p.Rate(at+p.Duration) {
				t.Fatalf("%s does not repeat at %s", name, at)
			}
		}
		if peak != 200 {
			t.Errorf("%s peaks at %g", name, peak)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range spellings() {
		f.Add(file, "", false)
	}
	f.Add("second,n\n0,1\n60,2\n", "n", true)
	f.Add("23:59,1\n00:00,2\n", "", false)
	f.Fuzz(func(t *testing.T, file, column string, totals bool) {
		o := Options{Column: column}
		if totals {
			o.Values = Totals
		}
		got, err := Read(strings.NewReader(file), o)
		if err != nil {
			return
		}
		if got.Duration <= 0 || got.Duration > MaxDuration {
			t.Fatalf("duration %s", got.Duration)
		}
		for i := range 9 {
			if rate := got.Rate(got.Duration / 8 * time.Duration(i)); math.IsNaN(rate) || rate < 0 || rate > 1.01*MaxRate {
				t.Fatalf("rate %g", rate)
			}
		}
	})
}
