package health_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/api/fleet"
	"github.com/rolloutgate/rolloutgate/internal/health"
)

// TestOutsideCorpus judges labelled objects from other projects, which are not part of this one.
func TestOutsideCorpus(t *testing.T) {
	path := os.Getenv("ROLLOUTGATE_HEALTH_CASES")
	if path == "" {
		t.Skip("set ROLLOUTGATE_HEALTH_CASES to a cases.jsonl")
	}
	g := NewWithT(t)
	lines, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	judged := 0
	for line := range bytes.Lines(lines) {
		var c struct {
			Origin, Name, Expect string
			Partial              bool
			Object               json.RawMessage
		}
		g.Expect(json.Unmarshal(line, &c)).To(Succeed())
		if c.Partial {
			continue
		}
		judged++
		t.Run(c.Origin+"/"+c.Name, func(t *testing.T) {
			g := NewWithT(t)
			object, err := health.Decode(c.Object)
			g.Expect(err).NotTo(HaveOccurred())
			result := health.Judge(object)
			if c.Expect == "NotReady" {
				g.Expect(result.Health).NotTo(Equal(fleet.HealthReady), "%+v", result)
			} else {
				g.Expect(result.Health).To(BeEquivalentTo(c.Expect), "%+v", result)
			}
		})
	}
	g.Expect(judged).To(BeNumerically(">", 0))
	t.Logf("judged %d cases", judged)
}
