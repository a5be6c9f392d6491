package cli_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/internal/cli"
)

func TestARecordedGateIsCheckedLikeAnyOther(t *testing.T) {
	const (
		head   = `{"at":"2026-01-02T15:04:05Z","type":"ADDED","object":{"apiVersion":"rolloutgate.dev/v1alpha1","kind":"RolloutGate",`
		named  = head + `"metadata":{"namespace":"shop","name":"web"},`
		source = `"spec":{"source":{"kubefleet":{"name":"web"}}`
	)
	for name, c := range map[string]struct {
		recording string
		code      int
		output    string
	}{
		"a good one":   {named + source + `}}}`, cli.ExitPassed, "shop/web ends Waiting (SourceNotFound)"},
		"a bad spec":   {named + source + `,"soak":"1d"}}}`, cli.ExitInvalid, "the recorded gate is refused"},
		"a bad status": {named + source + `},"status":{"attempt":7}}}`, cli.ExitInvalid, "status is malformed"},
		"bad metadata": {head + `"metadata":{"name":7}}}`, cli.ExitInvalid, "metadata is malformed"},
		"no gate":      {`{"at":"2026-01-02T15:04:05Z","type":"NOTE"}`, cli.ExitInvalid, "name the files with -f"},
		"cut short":    {named + source + `}},"more":true}`, cli.ExitInvalid, "ends before its starting objects do"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var out strings.Builder
			code := cli.Run(t.Context(), []string{"replay", "--events", "-"}, cli.Streams{In: strings.NewReader(c.recording), Out: &out, Err: &out})
			g.Expect(out.String()).To(ContainSubstring(c.output))
			g.Expect(code).To(Equal(c.code))
		})
	}
}
