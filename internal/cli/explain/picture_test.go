package explain_test

import (
	"flag"
	"fmt"
	"html"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/internal/cli/explain"
	"github.com/rolloutgate/rolloutgate/internal/cli/terminal"
)

var update = flag.Bool("update", false, "write docs/explain.svg")

const (
	picturePath    = "../../../docs/explain.svg"
	pictureColumns = 104
)

func TestPictureIsCurrent(t *testing.T) {
	h := newHub(t, `{soak: 20m, timeout: 45m,
  checks: [{name: enough-in-eu, message: fewer than 38 clusters are ready in the EU,
  expression: "size(clusters.filter(c, c.ready && c.labels.region == 'eu')) >= 38"}]}`)
	everywhere := func(index int) {
		h.release(index)
		for i := range 120 {
			h.set(fmt.Sprintf("%s-%02d", []string{"ap", "eu", "us"}[i/40], i%40+1), cluster{index: index})
		}
	}
	everywhere(6)
	h.pass(150)
	everywhere(7)
	for i := range 5 {
		h.set(fmt.Sprint("eu-", 11+i), cluster{index: 7, unavailable: true})
	}
	h.set("ap-07", cluster{index: 7, silent: true})
	h.pass(12)

	var screen strings.Builder
	out := terminal.NewColourPrinter(&screen)
	out.Line(terminal.Dim.Text("$ "), terminal.Plain.Text("kubectl rolloutgate explain web -n shop"))
	explain.Text{Out: out, Columns: pictureColumns}.Print(h.report())
	picture := draw(screen.String())
	if *update {
		h.Expect(os.WriteFile(picturePath, []byte(picture), 0o644)).To(Succeed())
	}
	h.Expect(os.ReadFile(picturePath)).To(BeEquivalentTo(picture), "run: go test ./internal/cli/explain -run Picture -update")
}

var (
	spans = regexp.MustCompile("\x1b\\[(\\d+)m([^\x1b]*)\x1b\\[0m|([^\x1b]+)")
	// A run ends at a gap, so that columns line up whatever font the viewer has.
	runs  = regexp.MustCompile(`[█░]+|[✓✗]|[^ ✓✗]+( [^ ✓✗]+)*`)
	paint = map[terminal.Style]string{
		terminal.Plain: `fill="#d5dae1"`, terminal.Bold: `fill="#ffffff" font-weight="bold"`, terminal.Dim: `fill="#8b949e"`,
		terminal.Red: `fill="#ff7b72"`, terminal.Green: `fill="#56d364"`, terminal.Yellow: `fill="#e3b341"`,
	}
)

// draw turns a terminal's text and colours into SVG.
func draw(screen string) string {
	const cell, row, margin = 8.4, 19, 20
	lines := strings.Split(strings.TrimSuffix(screen, "\n"), "\n")
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0[1]f %[2]d" width="%.0[1]f" role="img" font-size="14" `+
		`font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace">`+"\n", pictureColumns*cell+2*margin, len(lines)*row+2*margin)
	svg.WriteString("<title>kubectl rolloutgate explain, on a fleet of 120 clusters</title>\n" + `<rect width="100%" height="100%" rx="8" fill="#0d1117"/>` + "\n")
	for i, line := range lines {
		column, baseline := 0, margin+i*row+14
		for _, span := range spans.FindAllStringSubmatch(line, -1) {
			colour, content := paint[terminal.Style(span[1])], span[2]+span[3]
			for _, at := range runs.FindAllStringIndex(content, -1) {
				run := content[at[0]:at[1]]
				x, width := margin+cell*float64(column+utf8.RuneCountInString(content[:at[0]])), cell*float64(utf8.RuneCountInString(run))
				if opacity, bar := map[rune]string{'█': "1", '░': ".25"}[[]rune(run)[0]]; bar {
					fmt.Fprintf(&svg, `<rect x="%.1f" y="%d" width="%.1f" height="13" opacity="%s" %s/>`+"\n", x, baseline-11, width, opacity, colour)
				} else {
					fmt.Fprintf(&svg, `<text x="%.1f" y="%d" textLength="%.1f" %s>%s</text>`+"\n", x, baseline, width, colour, html.EscapeString(run))
				}
			}
			column += utf8.RuneCountInString(content)
		}
	}
	return svg.String() + "</svg>\n"
}
