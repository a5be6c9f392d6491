package updaterun

import (
	"fmt"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

// world is what one gate's decision rests on.
type world struct {
	self *gate
	// gates are those on the same placement, in the namespaces that may act. Self is among them.
	gates []*gate
	runs  runs
	// requests are those of the judged run, and of the runs that the gate has left behind.
	requests       []*request
	strategyExists bool

	// fresh is nil while the world comes from watches. A step is then only a reason to read it again.
	fresh *freshFacts
}

// freshFacts are read only when a step is due.
type freshFacts struct {
	bindings  []*binding
	snapshots []presence
	// recheck judges a gate again on the hub's objects, without its timers. It is set for approvals,
	// and gives nil if there is no verdict.
	recheck func(*gate) *v1alpha1.RolloutGateStatus
}

// readWorld reads what both watches and fresh lists supply.
func readWorld(r *source.Reader, self *gate, mayAct func(*gate) bool) *world {
	p, actions := self.placement, self.spec.Actions
	w := &world{self: self, gates: []*gate{self}, runs: source.List[*run](r, p.kinds().run, p.scope())}
	if len(actions.Approve) > 0 {
		w.requests = source.List[*request](r, p.kinds().request, scopeOf(p.namespace, self.run))
		for _, older := range w.leftBehind() {
			w.requests = append(w.requests, source.List[*request](r, p.kinds().request, scopeOf(p.namespace, older.name))...)
		}
	}
	if actions.OnFailure == v1alpha1.FailureRollBack {
		_, w.strategyExists = source.Get[presence](r, p.kinds().strategy, source.Key{Scope: scopeOf(p.namespace, actions.RollbackStrategy)})
	}
	for _, g := range source.List[*gate](r, gateKind, p.scope()) {
		if g.String() != self.String() && mayAct(g) {
			w.gates = append(w.gates, g)
		}
	}
	return w
}

// watchedKinds lists what readWorld reads.
func watchedKinds(self *gate) []*source.Kind {
	family := self.placement.kinds()
	kinds := []*source.Kind{gateKind, family.run}
	if len(self.spec.Actions.Approve) > 0 {
		kinds = append(kinds, family.request)
	}
	if self.spec.Actions.OnFailure == v1alpha1.FailureRollBack {
		kinds = append(kinds, family.strategy)
	}
	return kinds
}

// decision is the next step, or else what to say in the gate's condition.
type decision struct {
	step            step
	reason, message string
}

// step is one write: an *approval, a *marking or a *rollback.
type step interface{ isStep() }

// approval approves a request.
type approval struct{ request *request }

// marking writes a gate's mark on a run, and with it may stop the run.
type marking struct {
	run  *run
	mark mark
	stop bool
}

// rollback creates the run that undoes another.
type rollback struct {
	run    *run
	target v1alpha1.RollbackTarget
}

func (*approval) isStep() {}
func (*marking) isStep()  {}
func (*rollback) isStep() {}

func say(reason, format string, args ...any) decision {
	return decision{reason: reason, message: fmt.Sprintf(format, args...)}
}

// decide is a pure function of the world. The gate must have been judged at its current generation.
func (w *world) decide() decision {
	d := w.decideOnRun()
	strategy := w.self.spec.Actions.RollbackStrategy
	if strategy != "" && !w.strategyExists && (d.reason == v1alpha1.ReasonIdle || d.reason == v1alpha1.ReasonApproved) {
		// This is worth knowing before a release fails.
		return w.strategyNotFound()
	}
	return d
}

func (w *world) decideOnRun() decision {
	self := w.self
	judged := w.runs.withUID(self.runUID)
	switch {
	case self.spec.Suspend:
		return say(v1alpha1.ReasonSuspended, "the gate is %s, and takes no action until spec.suspend is unset", self.phase)
	case self.run == "":
		return say(v1alpha1.ReasonIdle, "the gate is %s (%s), and judges no update run", self.phase, self.reason)
	case judged == nil:
		return say(v1alpha1.ReasonIdle, "update run %s is not there", self.run)
	case !self.judges(judged):
		return say(v1alpha1.ReasonIdle, "the gate is %s (%s) for revision %s, but update run %s carries index %s",
			self.phase, self.reason, self.revision, judged.name, judged.index)
	case self.awaitingChange:
		return say(v1alpha1.ReasonIdle, "update run %s does not carry what spec.expect lists", judged.name)
	case self.phase == v1alpha1.PhaseFailed && self.spec.Actions.OnFailure != "":
		return w.decideOnFailure(judged)
	}
	return w.decideOnRequests(judged)
}

func (w *world) strategyNotFound() decision {
	return say(v1alpha1.ReasonStrategyNotFound, "no rollback is possible until %s %s exists; create it, or correct actions.rollbackStrategy",
		w.self.placement.kinds().strategy.Kind, w.self.spec.Actions.RollbackStrategy)
}
