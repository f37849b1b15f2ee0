package schedule_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/schedule"
)

func TestPeriodsFollowTheWallClock(t *testing.T) {
	for _, c := range []struct {
		name, start, end, zone, from string
		want                         []string // where the period begins and ends over three days, in UTC
	}{
		{"office hours as the clocks go forward", "0 8 * * *", "0 18 * * *", "Europe/Berlin", "2027-03-27",
			[]string{"27 07:00", "27 17:00", "28 06:00", "28 16:00", "29 06:00", "29 16:00"}},
		{"a start that spring skips", "30 2 28 3 *", "0 5 * * *", "Europe/Berlin", "2027-03-27", []string{"28 01:00", "28 03:00"}},
		{"an end that spring skips", "0 1 28 3 *", "30 2 * * *", "Europe/Berlin", "2027-03-27", []string{"28 00:00", "28 01:00"}},
		{"an hour that autumn repeats", "15 1 * * SUN", "45 1 * * SUN", "America/New_York", "2027-11-06", []string{"07 05:15", "07 05:45"}},
		{"a half-hour change", "0 0 * * SUN", "0 6 * * SUN", "Australia/Lord_Howe", "2027-10-02", []string{"02 13:30", "02 19:00"}},
		{"begun long ago", "0 0 29 2 *", "0 12 2 1 *", "UTC", "2029-01-01", []string{"01 00:00", "02 12:00"}},
		{"overnight on weekdays", "0 22 * * MON-FRI", "0 6 * * *", "UTC", "2027-01-02", []string{"02 00:00", "02 06:00", "04 22:00"}},
	} {
		var p schedule.Period
		from, err := time.Parse(time.DateOnly, c.from)
		if err := errors.Join(err, p.Start.UnmarshalText([]byte(c.start)), p.End.UnmarshalText([]byte(c.end)), p.Zone.UnmarshalText([]byte(c.zone))); err != nil {
			t.Fatal(err)
		}
		var got []string
		for at := from; at.Before(from.Add(72 * time.Hour)); at = at.Add(5 * time.Minute) {
			if p.Contains(at) != (len(got)%2 == 1) {
				got = append(got, at.Format("02 15:04"))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for _, text := range []string{"", "@daily", "0 0 8 * * *", "0 25 * * *", "0 0 30 2 *", "TZ=UTC 8 * * *"} {
		if new(schedule.Cron).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q is accepted as a cron expression", text)
		}
	}
	for _, text := range []string{"Local", "Europe/Atlantis", "+02:00"} {
		if new(schedule.Zone).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q is accepted as a time zone", text)
		}
	}
}
