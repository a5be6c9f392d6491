package gates_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/gates"
)

func TestSuspendHoldsAPassAndNothingElse(t *testing.T) {
	r := start(t, "", cluster("a")).passed()
	r.edit("suspend: true").is("Held", "Suspended")
	r.Expect(r.Status.PassedRevision).To(BeEmpty())
	r.see(cluster("a", refused)).watch(time.Minute).is("Failed", "ClusterFailed")
}

func TestOverrideDecidesOneAttempt(t *testing.T) {
	r := start(t, "", cluster("a", refused)).watch(time.Minute).is("Failed", "ClusterFailed")
	override := func(id, result string) string {
		return fmt.Sprintf("override: {attempt: %q, result: %s, reason: INC-123}", id, result)
	}
	id := r.Status.Attempt.ID
	r.edit(override("00000000", "Passed")).is("Failed", "ClusterFailed")
	r.edit(override(id, "Passed")).is("Passed", "Overridden", "INC-123")
	r.Expect(r.Status.PassedRevision).To(Equal("7"))
	r.edit("").is("Failed", "ClusterFailed")
	r.Expect(r.Status.History[1].Message).To(ContainSubstring("INC-123"))

	r.edit(override(id, "Passed"))
	r.observed.Revision = "8"
	r.see(cluster("a")).unready()
	r.edit(override(r.Status.Attempt.ID, "Failed")).is("Failed", "Overridden")

	r.observed = gates.Observation{}
	r.edit(override(r.evaluate().Status.Attempt.ID, "Passed")).is("Waiting", "SourceNotReady")
}

func TestWindowsHoldAGateUntilTheyOpen(t *testing.T) {
	window := func(kind, schedule, duration, zone string) string {
		return fmt.Sprintf("{kind: %s, schedule: %q, duration: %s, timeZone: %q}", kind, schedule, duration, zone)
	}
	office := window("Allow", "0 9 * * 1-4", "8h", "Europe/Berlin")
	night := window("Allow", "30 2 * * *", "20m", "Europe/Berlin")
	for name, c := range map[string]struct{ windows, now, opens string }{
		"at the start":       {office, "2026-03-02T08:00:00Z", ""},
		"just before":        {office, "2026-03-02T07:59:59Z", "2026-03-02T09:00:00+01:00"},
		"at the end":         {office, "2026-03-02T16:00:00Z", "2026-03-03T09:00:00+01:00"},
		"into summer time":   {office, "2026-03-27T12:00:00Z", "2026-03-30T09:00:00+02:00"},
		"the earlier of two": {office + "," + window("Allow", "0 20 * * *", "1h", "UTC"), "2026-03-02T17:00:00Z", "2026-03-02T20:00:00Z"},
		"deny wins":          {office + "," + window("Deny", "0 8 * * 1", "2h", "UTC"), "2026-03-02T08:30:00Z", "2026-03-02T10:00:00Z"},
		"overlapping denies": {window("Deny", "0 0 * * 5,6", "36h", "UTC"), "2026-03-06T01:00:00Z", "2026-03-08T12:00:00Z"},
		"half-hour zone":     {window("Allow", "0 * * * *", "10m", "Asia/Kolkata"), "2026-03-02T12:00:00Z", "2026-03-02T18:00:00+05:30"},

		"a skipped start comes at the change": {night, "2026-03-28T23:00:00Z", "2026-03-29T03:00:00+02:00"},
		"a skipped deny still denies":         {window("Deny", "30 2 * * *", "1h", "Europe/Berlin"), "2026-03-29T01:10:00Z", "2026-03-29T04:00:00+02:00"},
		"a repeated start, the first time":    {night, "2026-10-24T23:00:00Z", "2026-10-25T02:30:00+02:00"},
		"a repeated start, not again":         {night, "2026-10-25T01:35:00Z", "2026-10-26T02:30:00+01:00"},
		"west of Greenwich":                   {window("Allow", "30 2 * * *", "20m", "America/New_York"), "2026-03-08T05:00:00Z", "2026-03-08T03:00:00-04:00"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "windows: ["+c.windows+"]", cluster("a", pending))
			r.Expect(r.now.UnmarshalText([]byte(c.now))).To(Succeed())
			if r.see(cluster("a")); c.opens != "" {
				r.is("Held", "OutsideWindow", "until "+c.opens)
				r.Expect(r.Next.Format(time.RFC3339)).To(Equal(c.opens))
				r.watch(r.Next.Sub(r.now))
			}
			r.passed()
			r.see(cluster("a", unhealthy)).skip(9 * time.Hour).see(cluster("a")).passed()
		})
	}
}

func TestWindowsThatCannotWork(t *testing.T) {
	for window, says := range map[string]string{
		`schedule: "0 9 * *"`:                        "five fields",
		`schedule: "@daily"`:                         "five fields",
		`schedule: "TZ=UTC"`:                         "timeZone",
		`schedule: "0 0 30 2 *"`:                     "never comes",
		`schedule: "0 9 * * *", timeZone: Mars/Gale`: "IANA",
		`schedule: "0 9 * * *", timeZone: Local`:     "IANA",
	} {
		start(t, "windows: [{kind: Allow, duration: 1h, "+window+"}]", cluster("a")).is("Invalid", "InvalidSpec", says)
	}
	start(t, `windows: [{kind: Deny, schedule: "0 0 * * *", duration: 24h}]`, cluster("a")).is("Held", "OutsideWindow", "no opening")
}
