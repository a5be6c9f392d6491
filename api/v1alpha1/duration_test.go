package v1alpha1_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

func TestDurationIsWrittenAsPeopleDo(t *testing.T) {
	g := NewWithT(t)
	for given, written := range map[string]string{
		"0s": "0s", "0h": "0s", "90s": "1m30s", "20m": "20m", "10s": "10s", "60m": "1h", "1h10m": "1h10m", "1h0m10s": "1h0m10s",
		"1.5h": "1h30m", "8760h": "8760h", "250ms": "250ms", "1.5ms": "1.5ms", "0.5ms": "0.5ms", "0.000001ms": "0.000001ms",
	} {
		var d v1alpha1.Duration
		g.Expect(json.Unmarshal([]byte(`"`+given+`"`), &d)).To(Succeed())
		g.Expect(json.Marshal(d)).To(BeEquivalentTo(`"`+written+`"`), given)
	}
}

// A client that reads a gate and writes it back must send a duration that the CRD accepts, and the same one.
func TestDurationRoundTrip(t *testing.T) {
	g := NewWithT(t)
	source, err := os.ReadFile("duration.go")
	g.Expect(err).NotTo(HaveOccurred())
	marker := regexp.MustCompile("validation:Pattern=`(.*)`").FindSubmatch(source)
	g.Expect(marker).To(HaveLen(2))
	accepted := regexp.MustCompile(string(marker[1]))

	random := rand.New(rand.NewPCG(1, 2))
	for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Millisecond, time.Second, time.Minute, time.Hour} {
		for range 500 {
			d := v1alpha1.Duration(unit * time.Duration(random.IntN(8761)))
			encoded, err := json.Marshal(d)
			g.Expect(err).NotTo(HaveOccurred())
			var back v1alpha1.Duration
			g.Expect(json.Unmarshal(encoded, &back)).To(Succeed())
			g.Expect(back).To(Equal(d), string(encoded))
			g.Expect(accepted.Match(encoded[1:len(encoded)-1])).To(BeTrue(), string(encoded))
		}
	}
}

func TestDurationRefusesWhatIsNone(t *testing.T) {
	for _, text := range []string{`"1d"`, `""`, `"20"`, `20`, `{}`} {
		var d v1alpha1.Duration
		NewWithT(t).Expect(json.Unmarshal([]byte(text), &d)).NotTo(Succeed(), text)
	}
}

func TestDurationOrTellsZeroFromAbsent(t *testing.T) {
	g := NewWithT(t)
	g.Expect((*v1alpha1.Duration)(nil).Or(time.Minute)).To(Equal(time.Minute))
	g.Expect(new(v1alpha1.Duration).Or(time.Minute)).To(BeZero())
}
