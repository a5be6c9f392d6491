package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

var (
	factory = promauto.With(metrics.Registry)

	gatePhase = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rolloutgate_gate_phase",
		Help: "1 for the phase and reason that a gate has.",
	}, []string{"gate_namespace", "gate", "phase", "reason"})
	gateClusters = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rolloutgate_gate_clusters",
		Help: "A gate's clusters: total, ready, failed and unreachable.",
	}, []string{"gate_namespace", "gate", "state"})
	gateReleased = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rolloutgate_gate_released",
		Help: "1 once the judged revision has been released to one of a gate's clusters, else 0.",
	}, []string{"gate_namespace", "gate"})
	verdicts = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "rolloutgate_verdicts_total",
		Help: "Changes of phase or attempt, by the new phase and reason.",
	}, []string{"phase", "reason"})
	evaluationSeconds = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "rolloutgate_evaluation_duration_seconds",
		Help:    "Time to read a gate's fleet and judge it, without writing its status.",
		Buckets: prometheus.ExponentialBuckets(0.00005, 4, 9),
	})
	statusWrites = factory.NewCounter(prometheus.CounterOpts{
		Name: "rolloutgate_status_writes_total",
		Help: "Writes of a verdict to a gate's status.",
	})
)

// gateMetrics is what the per-gate series say of one gate.
type gateMetrics struct {
	namespace, name, phase, reason string
	summary                        v1alpha1.Summary
	released                       bool
}

// reportMetrics makes the gate's series agree with its stored status.
func (t *tracked) reportMetrics() {
	status := &t.gate.Status
	condition := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionPassed)
	if condition == nil {
		return
	}
	m := &gateMetrics{
		namespace: t.gate.Namespace, name: t.gate.Name, phase: string(status.Phase), reason: condition.Reason,
		released: status.Attempt != nil && status.Attempt.ReleasedAt != nil,
	}
	if status.Summary != nil {
		m.summary = *status.Summary
	}
	old := t.reported
	if old != nil && *old == *m {
		return
	}
	gatePhase.WithLabelValues(m.namespace, m.name, m.phase, m.reason).Set(1)
	if old != nil && (old.phase != m.phase || old.reason != m.reason) {
		gatePhase.DeleteLabelValues(m.namespace, m.name, old.phase, old.reason)
	}
	for state, n := range m.clusters() {
		gateClusters.WithLabelValues(m.namespace, m.name, state).Set(float64(n))
	}
	released := 0.0
	if m.released {
		released = 1
	}
	gateReleased.WithLabelValues(m.namespace, m.name).Set(released)
	t.reported = m
}

func (m *gateMetrics) clusters() map[string]int32 {
	return map[string]int32{"total": m.summary.Total, "ready": m.summary.Ready, "failed": m.summary.Failed, "unreachable": m.summary.Unreachable}
}

func (m *gateMetrics) remove() {
	if m == nil {
		return
	}
	gatePhase.DeleteLabelValues(m.namespace, m.name, m.phase, m.reason)
	gateReleased.DeleteLabelValues(m.namespace, m.name)
	for state := range m.clusters() {
		gateClusters.DeleteLabelValues(m.namespace, m.name, state)
	}
}
