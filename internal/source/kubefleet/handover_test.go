package kubefleet_test

import (
	"testing"

	. "github.com/onsi/gomega"
)

// KubeFleet moves a binding first, and only then rewrites its Works.
func TestAFixIsNotFailedByTheWorkThatItReplaces(t *testing.T) {
	const stuck = `observedGeneration: 3, replicas: 1, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`
	for name, rule := range map[string]string{
		"per cluster": "cluster.resources.exists(r, r.health == 'Failed')",
		"status":      "cluster.resources.exists(r, has(r.status.conditions))",
		"fleet":       "clusters.exists(c, c.resources.exists(r, r.health == 'Failed'))",
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t, `failWhen: [{name: broken, expression: "`+rule+`"}]`, settled("RollingUpdate", 1)...)
			h.put(work("a", 1, stuck), work("b", 1, stuck))
			h.Expect(h.verdict()).To(HavePrefix("Failed 1 RuleFired"))

			h.put(snapshot(2), binding("a", 2, applying))
			h.Expect(h.verdict()).To(HavePrefix("Waiting 2 ClustersNotReady"))
			h.put(work("a", 2, stuck))
			h.Expect(h.verdict()).To(HavePrefix("Failed 2 RuleFired"))
		})
	}
}

func TestNobodyIsToldToWaitForARunThatWillNotCome(t *testing.T) {
	underWay := run(2, begun, "")
	for name, tc := range map[string]struct{ run, remedy string }{
		"under way":   {underWay, "wait for update run r2 to reach it"},
		"finished":    {run(2, done, done), "update run r2 has ended; start another"},
		"stopped":     {edited(underWay, "state: Run", "state: Stop"), "update run r2 is stopped"},
		"not started": {edited(underWay, "state: Run", "state: Initialize"), "set the state of update run r2 to Run"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t, `source: {kubefleet: {name: web, updateRun: r2}}`, settled("External", 1)...)
			h.put(snapshot(2), underWay).judge()
			h.Expect(h.put(tc.run).verdict()).To(And(HavePrefix("Waiting 2"), ContainSubstring(tc.remedy)))
		})
	}
}
