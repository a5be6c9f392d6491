package updaterun

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// whyIgnoreFailure says why a failed gate leaves its run alone, or gives "".
func (g *gate) whyIgnoreFailure() string {
	switch {
	case g.reason == v1alpha1.ReasonSuperseded:
		return "the revision was superseded"
	case !g.runUnfinished:
		return "it had ended before this attempt began"
	}
	return ""
}

// actsOnFailure says whether the gate has marked its run as failed, or will once it is not suspended.
func (g *gate) actsOnFailure() bool {
	return g.phase == v1alpha1.PhaseFailed && g.spec.Actions.OnFailure != "" && !g.awaitingChange && g.whyIgnoreFailure() == ""
}

// decideOnFailure goes through up to three writes: the mark with the stop, the rollback run,
// and the mark again with that run's name. Each is chosen by what the ones before it have left.
func (w *world) decideOnFailure(judged *run) decision {
	self := w.self
	if why := self.whyIgnoreFailure(); why != "" {
		return say(v1alpha1.ReasonIdle, "the gate has failed, and leaves update run %s alone: %s", judged.name, why)
	}
	i := slices.IndexFunc(judged.marks, self.made)
	if i < 0 {
		m := mark{Gate: self.String(), Attempt: self.attempt, Revision: self.revision, Reason: self.reason, Stopped: judged.running()}
		if self.spec.Actions.OnFailure == v1alpha1.FailureRollBack {
			m, _ = w.settle(judged, m)
		} else {
			// A later edit of the gate must not roll production back.
			m.NoRollback = "onFailure was Stop"
		}
		return decision{step: &marking{run: judged, mark: m, stop: m.Stopped}}
	}

	m := judged.marks[i]
	done := fmt.Sprintf("marked update run %s as failed", judged.name)
	if m.Stopped {
		done = "stopped update run " + judged.name
	}
	switch {
	case m.Rollback != "":
		return say(v1alpha1.ReasonRollbackCreated, "%s; update run %s rolls revision %s back", done, m.Rollback, m.Revision)
	case self.spec.Actions.OnFailure == v1alpha1.FailureStop && m.Stopped:
		return say(v1alpha1.ReasonRunStopped, "%s", done)
	case self.spec.Actions.OnFailure == v1alpha1.FailureStop:
		return say(v1alpha1.ReasonIdle, "%s; it was not running", done)
	case m.NoRollback != "":
		return say(v1alpha1.ReasonNoRollback, "%s, and will not roll it back: %s", done, m.NoRollback)
	}

	settled, target := w.settle(judged, m)
	if settled == m && judged.running() {
		settled.NoRollback = "someone has resumed it"
	}
	switch {
	case settled != m:
		return decision{step: &marking{run: judged, mark: settled}}
	case !w.strategyExists:
		// A run that names a missing strategy fails for good, and there is no second rollback.
		return w.strategyNotFound()
	}
	return decision{step: &rollback{run: judged, target: target}}
}

// settle completes a mark if the run has a rollback or must not get one. Otherwise it gives the target.
func (w *world) settle(judged *run, m mark) (mark, v1alpha1.RollbackTarget) {
	if undo := w.runs.rollbackOf(judged.uid); undo != nil {
		m.Rollback = undo.name
	}
	// A rollback that someone has deleted is not made again.
	for _, other := range judged.marks {
		m.Rollback = cmp.Or(m.Rollback, other.Rollback)
	}
	var target v1alpha1.RollbackTarget
	if m.Rollback == "" {
		if m.NoRollback = w.whyNoRollback(judged); m.NoRollback == "" {
			target, m.NoRollback = w.chooseTarget()
		}
	}
	return m, target
}

func (w *world) whyNoRollback(judged *run) string {
	self, newer := w.self, w.runs.after(judged)
	switch {
	case judged.undoes != "":
		return "it is a rollback itself"
	case self.overridden():
		return "the failure is an override"
	case self.soaked:
		return "the revision had completed its soak"
	case !self.blamesWorkload:
		return "only errors, or clusters that are unreachable, pending or unverified, blocked the gate"
	case len(newer) > 0:
		return fmt.Sprintf("the newer update run %s exists", newer[0].name)
	case w.fresh != nil && !slices.ContainsFunc(w.fresh.bindings, func(b *binding) bool { return b.index == judged.index }):
		return fmt.Sprintf("no cluster is bound to index %s any more", judged.index)
	}
	return ""
}

// chooseTarget takes the newest candidate that no gate has failed. If its snapshot has gone, an older
// one is no substitute: nobody chose to go back that far.
func (w *world) chooseTarget() (target v1alpha1.RollbackTarget, whyNone string) {
	i := slices.IndexFunc(w.self.targets, func(t v1alpha1.RollbackTarget) bool { return !w.wasFailed(t) })
	switch {
	case len(w.self.targets) == 0:
		return target, "no earlier run succeeded with another index whose snapshot exists"
	case i < 0:
		return target, "a gate has failed every earlier run that could be returned to"
	}
	target = w.self.targets[i]
	if w.fresh != nil && !slices.ContainsFunc(w.fresh.snapshots, func(s presence) bool { return s.Slot == target.Revision }) {
		return target, fmt.Sprintf("the snapshot of index %s was pruned; raise the placement's revisionHistoryLimit", target.Revision)
	}
	return target, ""
}

func (w *world) wasFailed(target v1alpha1.RollbackTarget) bool {
	if r := w.runs.find(func(r *run) bool { return r.name == target.UpdateRun }); r != nil && (r.failed || w.runs.rollbackOf(r.uid) != nil) {
		return true
	}
	return slices.ContainsFunc(w.gates, func(g *gate) bool { return slices.Contains(g.failures, target) })
}

// rollbackStatus follows the run that undoes the judged one.
func (w *world) rollbackStatus(previous *v1alpha1.Rollback) *v1alpha1.Rollback {
	undo := w.runs.rollbackOf(w.self.runUID)
	if undo == nil {
		return w.deletedRollback(previous)
	}
	status := &v1alpha1.Rollback{UpdateRun: undo.name, Revision: undo.index, Phase: v1alpha1.RollbackProgressing}
	switch {
	case undo.succeeded.True():
		status.Phase = v1alpha1.RollbackSucceeded
	case undo.refused():
		status.Phase, status.Message = v1alpha1.RollbackFailed, cmp.Or(undo.initialized.Message, undo.initialized.Reason)
	case undo.succeeded.False():
		status.Phase, status.Message = v1alpha1.RollbackFailed, cmp.Or(undo.succeeded.Message, undo.succeeded.Reason)
	case undo.state == stateStop:
		status.Phase = v1alpha1.RollbackStopped
	case undo.progressing.False():
		status.Message = cmp.Or(undo.progressing.Message, undo.progressing.Reason)
	}
	status.Message = printable(status.Message)
	return status
}

// deletedRollback tells a rollback run that was deleted from one that the watch has yet to bring:
// the mark names it only after it was created, and both arrive on the same watch.
func (w *world) deletedRollback(previous *v1alpha1.Rollback) *v1alpha1.Rollback {
	if previous == nil || previous.Phase == v1alpha1.RollbackSucceeded || previous.Phase == v1alpha1.RollbackFailed {
		return previous
	}
	judged := w.runs.withUID(w.self.runUID)
	if judged == nil || !slices.ContainsFunc(judged.marks, func(m mark) bool { return m.Rollback == previous.UpdateRun }) {
		return previous
	}
	return &v1alpha1.Rollback{UpdateRun: previous.UpdateRun, Revision: previous.Revision, Phase: v1alpha1.RollbackFailed, Message: "it was deleted before it ended"}
}
