package cli

import (
	"slices"
	"strings"

	"github.com/rolloutgate/rolloutgate/internal/cli/input"
	"github.com/rolloutgate/rolloutgate/internal/cli/terminal"
)

const (
	maxProblemsShown = 50
	// excerptReach is how many characters of a long line are shown on each side of the caret.
	excerptReach = 70
)

// printProblems writes each as file:line:column, as editors read it, with its line and a caret.
func printProblems(out *terminal.Printer, problems input.Problems) {
	if len(problems) > maxProblemsShown {
		// Warnings must not crowd out the reason for a refusal.
		errs := slices.DeleteFunc(slices.Clone(problems), func(p input.Problem) bool { return p.Warning })
		problems = append(errs, slices.DeleteFunc(slices.Clone(problems), func(p input.Problem) bool { return !p.Warning })...)
	}
	for _, p := range problems[:min(len(problems), maxProblemsShown)] {
		label := terminal.Red.Text("error: ")
		if p.Warning {
			label = terminal.Yellow.Text("warning: ")
		}
		out.Line(terminal.Bold.Textf("%s: ", p.Position), label, terminal.Plain.Text(p.Message))
		if p.Source == "" {
			continue
		}
		before, after := excerpt(p.Source, p.Column)
		margin := terminal.Dim.Textf("%5d | ", p.Line)
		out.Line(margin, terminal.Plain.Text(before+after))
		if p.Column > 0 {
			blank := strings.Repeat(" ", len(margin.Text)-len("| "))
			out.Line(terminal.Dim.Text(blank+"| "), terminal.Plain.Text(strings.Repeat(" ", terminal.Width(before))), label.Style.Text("^"))
		}
	}
	if hidden := len(problems) - maxProblemsShown; hidden > 0 {
		out.Linef("and %d more", hidden)
	}
}

// excerpt cuts a line in two before a column, and shortens each half.
func excerpt(line string, column int) (before, after string) {
	text := []rune(line)
	cut := min(max(column-1, 0), len(text))
	before, after = string(text[:cut]), string(text[cut:])
	if cut > excerptReach {
		before = "..." + string(text[cut-excerptReach:cut])
	}
	if len(text)-cut > excerptReach {
		after = string(text[cut:cut+excerptReach]) + "..."
	}
	return before, after
}
