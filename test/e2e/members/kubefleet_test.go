package members_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/manager"
)

// placeEverywhere writes what a KubeFleet hub shows once the Deployment of putDeployment is Available on every member.
// The placement has the namespace's name.
func placeEverywhere(t *testing.T, namespace, version string) {
	t.Helper()
	const api = "apiVersion: placement.kubernetes-fleet.io/v1beta1\n"
	condition := func(kind string) string { return `{type: ` + kind + `, status: "True", observedGeneration: 1}` }
	deployment := deploymentJSON(namespace, version)
	applyYAML(t, hub, api+`kind: ClusterResourceSnapshot
metadata: {name: %[1]s-0-snapshot, labels: {kubernetes-fleet.io/parent-CRP: %[1]s, kubernetes-fleet.io/resource-index: "0"}}
spec: {selectedResources: [%s]}`, namespace, deployment)
	for _, cluster := range clusterNames {
		hub.EnsureNamespace(t, "fleet-member-"+cluster)
		applyYAML(t, hub, `apiVersion: cluster.kubernetes-fleet.io/v1beta1
kind: MemberCluster
metadata: {name: %s}
spec: {heartbeatPeriodSeconds: 600}
status: {conditions: [%s], agentStatus: [{type: MemberAgent, lastReceivedHeartbeat: %q}]}`,
			cluster, condition("Joined"), time.Now().Format(time.RFC3339))
		applyYAML(t, hub, api+`kind: ClusterResourceBinding
metadata: {name: %[1]s-%[2]s, labels: {kubernetes-fleet.io/parent-CRP: %[1]s}}
spec: {state: Bound, targetCluster: %[2]s, resourceSnapshotName: %[1]s-0-snapshot}
status: {conditions: [%[3]s, %s, %s]}`, namespace, cluster, condition("RolloutStarted"), condition("Applied"), condition("Available"))
		applyYAML(t, hub, api+`kind: Work
metadata:
  name: %[1]s-work
  namespace: fleet-member-%[2]s
  labels:
    kubernetes-fleet.io/parent-CRP: %[1]s
    kubernetes-fleet.io/parent-resource-binding: %[1]s-%[2]s
    kubernetes-fleet.io/parent-resource-snapshot-index: "0"
spec: {workload: {manifests: [%[3]s]}}
status: {conditions: [%[4]s], manifestConditions: [{identifier: {ordinal: 0}, conditions: [%[4]s, %[5]s]}]}`,
			namespace, cluster, deployment, condition("Applied"), condition("Available"))
	}
	applyYAML(t, hub, api+`kind: ClusterResourcePlacement
metadata: {name: %s}
spec: {strategy: {type: RollingUpdate}}
status: {conditions: [%s]}`, namespace, condition("ClusterResourcePlacementScheduled"))
}

const (
	hubOnly     = "source: {kubefleet: {name: NAMESPACE}}\n"
	hubAndAlive = hubOnly + `members:
  secretSelector: {matchLabels: {fleet: prod}}
  resources: [{apiVersion: apps/v1, kind: Deployment, namespace: NAMESPACE, name: web}]
`
)

func TestBrokenWorkloadWithdrawsThePassThatTheHubStillGives(t *testing.T) {
	g, namespace := NewWithT(t), newNamespace(t)
	placeEverywhere(t, namespace, "v1")
	deployEverywhere(t, namespace, "v1")
	runController(t, manager.Options{})
	blind, live := createGate(t, namespace, "blind", hubOnly), createGate(t, namespace, "live", hubAndAlive)
	awaitVerdict(t, blind, passed)
	awaitVerdict(t, live, "member-3 Unreachable", "it has no credentials")
	putAllKubeconfigs(t, namespace)
	awaitVerdict(t, live, passed)

	events, err := hub.Client.Watch(t.Context(), &v1alpha1.RolloutGateList{}, client.InNamespace(namespace), client.MatchingFields{"metadata.name": "live"},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	g.Expect(err).NotTo(HaveOccurred())
	defer events.Stop()
	await := func(phase v1alpha1.Phase) {
		for deadline := time.After(patience); ; {
			select {
			case event := <-events.ResultChan():
				g.Expect(event.Object).To(BeAssignableToTypeOf(live))
				if event.Object.(*v1alpha1.RolloutGate).Status.Phase == phase {
					return
				}
			case <-deadline:
				t.Fatalf("the gate is not %s: %s", phase, verdictOf(statusOf(t, live)))
			}
		}
	}
	await(v1alpha1.PhasePassed)

	var delays []time.Duration
	for round := range 21 {
		member, deployment := hub.Members[round%len(hub.Members)], &unstructured.Unstructured{}
		g.Expect(deployment.UnmarshalJSON([]byte(deploymentJSON(namespace, "v1")))).To(Succeed())
		setAvailable := func(n int) {
			patch := client.RawPatch("application/merge-patch+json", fmt.Appendf(nil, `{"status": {"availableReplicas": %d}}`, n))
			g.Expect(member.Client.Status().Patch(t.Context(), deployment, patch)).To(Succeed())
		}
		began := time.Now()
		setAvailable(0)
		await(v1alpha1.PhaseWaiting)
		delays = append(delays, time.Since(began))

		g.Expect(verdictOf(statusOf(t, live))).To(ContainSubstring("Deployment %s/web in the member", namespace))
		g.Expect(verdictOf(statusOf(t, blind))).To(HavePrefix(passed))
		setAvailable(2)
		await(v1alpha1.PhasePassed)
	}
	slices.Sort(delays)
	t.Logf("from sending the member's status to seeing the pass withdrawn, over %d rounds: median %s, longest %s",
		len(delays), delays[len(delays)/2], delays[len(delays)-1])

	putDeployment(t, hub.Members[1], namespace, "v0", 2)
	awaitVerdict(t, live, "member-2 Applying", "has the images [registry.example.com/web:v0], not [registry.example.com/web:v1]")
}
