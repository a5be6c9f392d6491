package cli

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/cli/terminal"
)

// reasonOf gives the reason and the message that all of a verdict's conditions share.
func reasonOf(status *v1alpha1.RolloutGateStatus) (reason, message string) {
	if condition := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionPassed); condition != nil {
		return condition.Reason, condition.Message
	}
	return "", ""
}

// printVerdict writes a status for people: the verdict, the checks, and the clusters with blockers first.
func printVerdict(out *terminal.Printer, gate *v1alpha1.RolloutGate) {
	status, plain := &gate.Status, terminal.Plain
	reason, message := reasonOf(status)
	out.Line(terminal.Bold.Textf("%s/%s: ", gate.Namespace, gate.Name), terminal.PhaseStyle(status.Phase).Text(string(status.Phase)), plain.Textf(" (%s)", reason))
	out.Linef("  %s", message)
	out.Line()

	facts := [][]terminal.Span{
		{plain.Text("Source:"), plain.Text(cmp.Or(status.Source, "-"))},
		{plain.Text("Revision:"), plain.Text(cmp.Or(status.Revision, "-"))},
	}
	if status.Summary != nil {
		facts = append(facts, []terminal.Span{plain.Text("Ready:"), plain.Textf("%d of %s", status.Summary.Ready, plural(int(status.Summary.Total), "cluster"))})
	}
	out.Table("  ", facts)
	printSection(out, checkRows(status.Checks, v1alpha1.ResultTrue), "CHECK", "RESULT", "MESSAGE")
	printSection(out, checkRows(status.FailWhen, v1alpha1.ResultFalse), "FAIL WHEN", "RESULT", "MESSAGE")

	var clusters [][]terminal.Span
	for _, c := range status.Clusters {
		clusters = append(clusters, []terminal.Span{
			plain.Text(c.Name), terminal.ClusterPhaseStyle(c.Phase).Text(string(c.Phase)), plain.Text(cmp.Or(c.Revision, "-")), plain.Text(c.Message),
		})
	}
	printSection(out, clusters, "CLUSTER", "PHASE", "REVISION", "MESSAGE")
	if s := status.Summary; s != nil && int(s.Total+s.LeftOut) > len(clusters) {
		out.Linef("  and %d more", int(s.Total+s.LeftOut)-len(clusters))
	}
}

func checkRows(checks []v1alpha1.CheckStatus, good v1alpha1.Result) (rows [][]terminal.Span) {
	for _, check := range checks {
		result := terminal.Red.Text(string(check.Result))
		if check.Result == good {
			result.Style = terminal.Green
		} else if check.Failing > 0 {
			result.Text += " on " + plural(int(check.Failing), "cluster")
		}
		rows = append(rows, []terminal.Span{terminal.Plain.Text(check.Name), result, terminal.Plain.Text(check.Message)})
	}
	return rows
}

func printSection(out *terminal.Printer, rows [][]terminal.Span, headings ...string) {
	if len(rows) == 0 {
		return
	}
	var header []terminal.Span
	for _, heading := range headings {
		header = append(header, terminal.Dim.Text(heading))
	}
	out.Line()
	out.Table("  ", append([][]terminal.Span{header}, rows...))
}
