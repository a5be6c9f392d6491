package members_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rolloutgate/rolloutgate/internal/manager"
)

const (
	passed = "Passed/ChecksPassed"

	// following judges whatever version the Deployments of putDeployment agree on.
	following = `
members:
  secretSelector: {matchLabels: {fleet: prod}}
  revisionLabel: app.kubernetes.io/version
  resources: [{apiVersion: apps/v1, kind: Deployment, namespace: NAMESPACE, name: web}]
`
)

func deployEverywhere(t testing.TB, namespace, version string) {
	t.Helper()
	for _, member := range hub.Members {
		putDeployment(t, member, namespace, version, 2)
	}
}

func TestRolloutWithNoHub(t *testing.T) {
	g, namespace := NewWithT(t), newNamespace(t)
	putAllKubeconfigs(t, namespace)
	deployEverywhere(t, namespace, "v1")
	runController(t, manager.Options{})
	follower := createGate(t, namespace, "follower", following)
	pinned := createGate(t, namespace, "pinned", following+"revision: v2\ntimeout: 1h")

	g.Expect(awaitVerdict(t, follower, passed)).To(And(HaveField("PassedRevision", "v1"), HaveField("Source", "members")))
	g.Expect(awaitVerdict(t, pinned, "member-1 Pending", "it runs revision v1, not v2").Attempt.ReleasedAt).To(BeNil())

	putDeployment(t, hub.Members[0], namespace, "v2", 1)
	g.Expect(awaitVerdict(t, pinned, "member-1 Applied", "member-2 Pending").Attempt.ReleasedAt).NotTo(BeNil())
	awaitVerdict(t, follower, "Waiting/SourceNotReady: the clusters disagree")

	deployEverywhere(t, namespace, "v2")
	g.Expect(awaitVerdict(t, pinned, passed).PassedRevision).To(Equal("v2"))
	g.Expect(awaitVerdict(t, follower, passed).PassedRevision).To(Equal("v2"))
}
