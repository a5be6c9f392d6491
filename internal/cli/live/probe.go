package live

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/gates"
	"github.com/rolloutgate/rolloutgate/gates/wait"
	"github.com/rolloutgate/rolloutgate/internal/source"
	"github.com/rolloutgate/rolloutgate/internal/source/platforms"
)

// probe asks a source for its target and nothing of its clusters. So it is cheap on a large fleet,
// and open to a tenant who may not read the platform's Works.
type probe struct {
	*Reading
	plan *planOnly
	// offered is set once the source has had the revision on offer.
	offered bool
}

// aim is what a source is rolling out.
type aim struct {
	wait.Target
	problem gates.Problem
	// awaitingChange means that the revision lacks something that the probe expects.
	awaitingChange       bool
	superseded, upcoming string
}

// newProbe keeps the parts of a gate that choose its target, and lets edit change them.
func (f *Fleet) newProbe(gate *v1alpha1.RolloutGate, edit func(*v1alpha1.RolloutGateSpec)) *probe {
	gate = gate.DeepCopy()
	whole := gate.Spec
	gate.Spec = v1alpha1.RolloutGateSpec{Source: whole.Source, Revision: whole.Revision, Expect: whole.Expect}
	if whole.Source == nil {
		gate.Spec.Members, gate.Spec.Clusters = whole.Members, whole.Clusters
	}
	edit(&gate.Spec)
	plan := &planOnly{Source: platforms.For(gate)}
	p := &probe{Reading: f.newReading(gate, plan), plan: plan}
	// A synthetic kind that nobody needs reads as empty, not as on its way.
	p.need(slices.DeleteFunc(p.Kinds(), func(kind *source.Kind) bool { return !kind.Synthetic }))
	return p
}

// look gives the present aim. Its errors are those of Reading.Judge.
func (p *probe) look(now time.Time) (aim, error) {
	defer p.needWhatWasRead()
	verdict, err := p.Judge(&v1alpha1.RolloutGateStatus{}, now)
	if err != nil {
		return aim{}, err
	}
	attempt, plan := verdict.Status.Attempt, p.plan.last
	found := aim{
		Target: wait.Target{
			Revision: attempt.Revision, SourceUID: types.UID(attempt.SourceUID),
			UpdateRun: attempt.UpdateRun, UpdateRunUID: types.UID(attempt.UpdateRunUID),
		},
		awaitingChange: attempt.AwaitingChange, superseded: plan.Superseded, upcoming: plan.Upcoming,
	}
	if p.offered = p.offered || plan.Revision != "" && plan.Problem.Reason == ""; p.offered {
		found.superseded = cmp.Or(found.superseded, plan.Displaced)
	}
	// All conditions share one reason and message.
	switch said := verdict.Status.Conditions[0]; said.Reason {
	case v1alpha1.ReasonSourceUnavailable, v1alpha1.ReasonInvalidSpec:
		return aim{problem: gates.Problem{Reason: said.Reason, Message: said.Message}}, nil
	case v1alpha1.ReasonSourceNotFound, v1alpha1.ReasonSourceNotReady:
		found.problem = gates.Problem{Reason: said.Reason, Message: said.Message}
	}
	found.problem = cmp.Or(found.problem, plan.Problem)
	return found, nil
}

// planOnly is a Source without its clusters.
type planOnly struct {
	source.Source
	last source.Plan
}

func (p *planOnly) Plan(r *source.Reader) source.Plan {
	p.last = p.Source.Plan(r)
	p.last.Names, p.last.Builder = nil, nil
	return p.last
}
