package updaterun

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

type gateWire struct {
	source.Header
	Spec   v1alpha1.RolloutGateSpec   `json:"spec"`
	Status v1alpha1.RolloutGateStatus `json:"status"`
}

// gate is what actions read of a RolloutGate on a KubeFleet placement. It leaves out the timers and
// messages, so that the gates of one placement wake each other only when a verdict changes.
type gate struct {
	namespace, name, uid string
	generation           int64
	placement            placement
	// spec is nil for a gate without actions, of which only the failures matter.
	spec *v1alpha1.RolloutGateSpec

	// judged is set if the status answers this generation. The verdict is the zero value otherwise.
	judged bool
	verdict
	// failures are the runs that it has failed, as far back as its history goes.
	failures []v1alpha1.RollbackTarget
}

// verdict is a gate's word on its current attempt.
type verdict struct {
	phase                                     v1alpha1.Phase
	reason                                    string
	attempt, revision, sourceUID, run, runUID string

	runUnfinished, awaitingChange, soaked, blamesWorkload bool
	targets                                               []v1alpha1.RollbackTarget
}

func (g *gate) Key() source.Key { return source.Key{Scope: g.placement.scope()} }

// String names the gate in messages and marks.
func (g *gate) String() string { return g.namespace + "/" + g.name }

func (w *gateWire) Trim() source.Object {
	if w.Metadata.Deleting() || w.Spec.Source == nil || w.Spec.Source.KubeFleet == nil {
		return nil
	}
	return newGate(&w.Metadata, w.Spec.DeepCopy(), &w.Status)
}

// gateFrom trims a gate that sets source.kubefleet.
func gateFrom(g *v1alpha1.RolloutGate) *gate {
	return newGate(&source.Metadata{Namespace: g.Namespace, Name: g.Name, UID: string(g.UID), Generation: g.Generation}, &g.Spec, &g.Status)
}

func newGate(id *source.Metadata, spec *v1alpha1.RolloutGateSpec, status *v1alpha1.RolloutGateStatus) *gate {
	g := &gate{
		namespace: id.Namespace, name: id.Name, uid: id.UID, generation: id.Generation,
		placement: placementOf(id.Namespace, spec.Source.KubeFleet),
	}
	for _, past := range status.History {
		if past.Phase == v1alpha1.PhaseFailed && past.Reason != v1alpha1.ReasonSuperseded {
			g.failures = append(g.failures, v1alpha1.RollbackTarget{UpdateRun: past.UpdateRun, Revision: past.Revision})
		}
	}
	if spec.Actions == nil {
		return g
	}
	g.spec = spec
	a, passed := status.Attempt, meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionPassed)
	if g.judged = status.ObservedGeneration == id.Generation && a != nil && passed != nil; g.judged {
		g.verdict = verdict{
			phase: status.Phase, reason: passed.Reason,
			attempt: a.ID, revision: a.Revision, sourceUID: a.SourceUID, run: a.UpdateRun, runUID: a.UpdateRunUID,
			runUnfinished: a.RunUnfinished, awaitingChange: a.AwaitingChange, soaked: a.SoakedAt != nil,
			blamesWorkload: a.Failure != nil && a.Failure.Workload, targets: a.RollbackTargets,
		}
	}
	return g
}

func (g *gate) stage() string { return g.spec.Source.KubeFleet.Stage }

// judges says whether the gate's current verdict is about that run and its index.
func (g *gate) judges(r *run) bool {
	return g.judged && g.runUID == r.uid && g.revision == r.index
}

// pinnedElsewhere says whether the gate's spec keeps it from ever judging that run and its index.
func (g *gate) pinnedElsewhere(r *run) bool {
	name, revision := g.spec.Source.KubeFleet.UpdateRun, g.spec.Revision
	return name != "" && name != r.name || revision != "" && revision != r.index
}

func (g *gate) overridden() bool { return g.reason == v1alpha1.ReasonOverridden }

// made says whether a mark is that of the gate's current attempt.
func (g *gate) made(m mark) bool { return m.Gate == g.String() && m.Attempt == g.attempt }
