package explain_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/cli/explain"
	"github.com/rolloutgate/rolloutgate/internal/cli/offline"
	"github.com/rolloutgate/rolloutgate/internal/recording"
)

// hub is a KubeFleet placement under a gate, judged by the real source on a clock that the test moves.
type hub struct {
	*WithT
	fleet *offline.Fleet
	gate  *offline.Gate
	now   time.Time
}

func newHub(t *testing.T, spec string) *hub {
	h := &hub{WithT: NewWithT(t), now: time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)}
	gate := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Generation: 1}}
	gate.Spec.Source = &v1alpha1.Source{KubeFleet: &v1alpha1.KubeFleetSource{Name: "web"}}
	h.Expect(yaml.UnmarshalStrict([]byte(spec), &gate.Spec)).To(Succeed())
	h.fleet = offline.New("shop", gate)
	h.gate = h.fleet.Gates[0]
	h.put("placement", `kind: ClusterResourcePlacement, metadata: {name: web, uid: u1, generation: 1},
  status: {conditions: [{type: ClusterResourcePlacementScheduled, status: "True", observedGeneration: 1}]}`)
	return h
}

func (h *hub) put(group, format string, args ...any) {
	object, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s.kubernetes-fleet.io/v1beta1, %s}", group, fmt.Sprintf(format, args...)))
	h.Expect(err).NotTo(HaveOccurred())
	h.Expect(h.fleet.Apply(recording.Event{Type: recording.Modified, Object: object})).To(Succeed())
}

func (h *hub) release(index int) {
	h.put("placement", `kind: ClusterResourceSnapshot,
  metadata: {name: web-%[1]d-snapshot, labels: {kubernetes-fleet.io/parent-CRP: web, kubernetes-fleet.io/resource-index: "%[1]d"}}`, index)
}

// cluster is the state of one. The zero value of each field but index is the good one.
type cluster struct {
	index       int
	unavailable bool
	refusal     string
	silent      bool
}

func (h *hub) set(name string, c cluster) {
	period := 86400
	if c.silent {
		period = 60
	}
	h.put("cluster", `kind: MemberCluster, metadata: {name: %q, labels: {region: %q}}, spec: {heartbeatPeriodSeconds: %d},
  status: {conditions: [{type: Joined, status: "True"}], agentStatus: [{type: MemberAgent, lastReceivedHeartbeat: %q}]}`,
		name, name[:2], period, h.now.Format(time.RFC3339))
	condition := func(kind string, holds bool) string {
		return fmt.Sprintf(`{type: %s, status: %q, observedGeneration: 1}`, kind, map[bool]string{true: "True", false: "False"}[holds])
	}
	failed := ""
	if c.refusal != "" {
		failed = fmt.Sprintf(`{kind: Deployment, namespace: shop, name: web, condition: {type: Applied, reason: ManifestApplyFailed, message: %+q}}`, c.refusal)
	} else if c.unavailable {
		failed = `{kind: Deployment, namespace: shop, name: web, condition: {type: Available}}`
	}
	h.put("placement", `kind: ClusterResourceBinding, metadata: {name: %[1]q, generation: 1, labels: {kubernetes-fleet.io/parent-CRP: web}},
  spec: {targetCluster: %[1]q, resourceSnapshotName: web-%[2]d-snapshot}, status: {conditions: [%[3]s, %[4]s, %[5]s], failedPlacements: [%[6]s]}`,
		name, c.index, condition("RolloutStarted", true), condition("Applied", c.refusal == ""), condition("Available", failed == ""), failed)
}

// pass judges the gate now and each minute, as a controller would.
func (h *hub) pass(minutes int) {
	h.Expect(h.gate.Judge(h.now)).To(Succeed())
	for range minutes {
		h.now = h.now.Add(time.Minute)
		h.Expect(h.gate.Judge(h.now)).To(Succeed())
	}
}

func (h *hub) report() *explain.Report {
	evidence, err := h.gate.Explain(h.now)
	h.Expect(err).NotTo(HaveOccurred())
	return explain.OfSource(h.gate.RolloutGate, &h.gate.Status, evidence, h.now)
}
