package gates_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/gates"
)

func TestAClusterThatMayBePendingPassesNoGate(t *testing.T) {
	unknown := func(c *gates.Cluster) { c.Reachable, c.ReleaseUnknown = false, true }
	r := start(t, `skipChecks: [reachable]`, cluster("a", unknown))
	r.is("Waiting", "ClustersNotReady", "a is Unreachable", "released")
	r.Expect(r.Status.Attempt.ReleasedAt).To(BeNil())
	r.see(cluster("a")).passed()
}

// The API server refuses a status in which status.clusters has a name twice.
func TestNamesThatPrintAlikeAreListedOnce(t *testing.T) {
	r := start(t, `clusters: {names: ["a b", "a\tb", "a\nb", c]}`, cluster("c"))
	r.is("Waiting", "TooFewClusters")
	r.Expect(r.Status.Clusters).To(HaveExactElements(HaveField("Name", "a b"), HaveField("Name", "c")))
	r.Expect(r.Status.Summary.Total).To(BeEquivalentTo(4))
}
