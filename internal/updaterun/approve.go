package updaterun

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

const conditionApproved = "Approved"

// slot is a place for an approval request in a run. The request itself appears only when the run gets there.
type slot struct{ request, stage string }

// slots lists the requests of a run that the gate would approve, in the order in which they appear.
//
// The next stage is the next in the strategy even if it is empty. KubeFleet then skips it with its
// approvals, and the request before the stage after that was never this gate's to approve.
func (g *gate) slots(r *run) []slot {
	stages := r.stagesFrom(g.stage())
	var slots []slot
	if len(stages) > 0 && stages[0].after != "" && slices.Contains(g.spec.Actions.Approve, v1alpha1.ApproveAfterStage) {
		slots = append(slots, slot{stages[0].after, stages[0].name})
	}
	if len(stages) > 1 && stages[1].before != "" && slices.Contains(g.spec.Actions.Approve, v1alpha1.ApproveBeforeNextStage) {
		slots = append(slots, slot{stages[1].before, stages[1].name})
	}
	return slots
}

// answer gives the status of the Approved condition, if KubeFleet would heed it.
func (r *request) answer() metav1.ConditionStatus {
	c := meta.FindStatusCondition(r.conditions, conditionApproved)
	if c == nil || c.Status == metav1.ConditionTrue && c.ObservedGeneration != r.generation {
		return metav1.ConditionUnknown
	}
	return c.Status
}

func (w *world) decideOnRequests(judged *run) decision {
	slots := w.self.slots(judged)
	var approved []string
	for _, s := range slots {
		switch waiting := w.requestIn(s); {
		case waiting == nil:
		case waiting.answer() == metav1.ConditionTrue:
			approved = append(approved, s.request)
		default:
			if why := w.whyWithhold(judged, s, waiting); why != "" {
				return say(v1alpha1.ReasonApprovalWithheld, "%s is not approved: %s", s.request, why)
			}
			return decision{step: &approval{waiting}}
		}
	}
	switch {
	case len(approved) > 0:
		return say(v1alpha1.ReasonApproved, "approved for revision %s: %s", judged.index, strings.Join(approved, ", "))
	case len(slots) == 0 && len(w.self.spec.Actions.Approve) > 0:
		return say(v1alpha1.ReasonIdle, "update run %s has no approval that actions.approve names at stage %s", judged.name, w.self.stage())
	}
	return say(v1alpha1.ReasonIdle, "nothing is due for update run %s", judged.name)
}

// whyWithhold gives the first reason not to approve a waiting request, or "".
func (w *world) whyWithhold(judged *run, s slot, waiting *request) string {
	if why := cmp.Or(w.whyRunIsSpent(judged), w.whyOvertaken(judged)); why != "" {
		return why
	}
	if waiting.answer() == metav1.ConditionFalse {
		return "someone has set its Approved condition to False; approve it by hand, or delete it to have it asked again"
	}
	var voters []*gate
	for _, g := range w.gates {
		if g.spec == nil || g.pinnedElsewhere(judged) {
			continue
		}
		if g.judges(judged) && g.actsOnFailure() {
			return fmt.Sprintf("gate %s has failed the run", g)
		}
		if slices.Contains(g.slots(judged), s) {
			if why := g.whyNotPassed(judged); why != "" {
				return why
			}
			voters = append(voters, g)
		}
	}
	if w.fresh == nil {
		return ""
	}
	for _, g := range voters {
		if why := w.whyNoLongerSo(g); why != "" {
			return why
		}
	}
	return ""
}

func (w *world) whyRunIsSpent(judged *run) string {
	switch undo := w.runs.rollbackOf(judged.uid); {
	case undo != nil:
		return fmt.Sprintf("the run was rolled back by %s; release again with a new run", undo.name)
	case len(judged.marks) > 0:
		return fmt.Sprintf("gate %s has failed the run; release again with a new run", judged.marks[0].Gate)
	case judged.failed:
		return fmt.Sprintf("the run has the annotation %s; release again with a new run", v1alpha1.AnnotationFailedBy)
	case judged.finished():
		return "the run has ended"
	case !judged.running():
		// KubeFleet would keep the approval, and act on it whenever the run is resumed.
		return "the run is not in the state Run; resume it"
	}
	return ""
}

// whyOvertaken says why the run no longer owns the gate's stage. A waiting run does not notice that,
// and once approved would put its index on clusters that another run has dealt with.
func (w *world) whyOvertaken(judged *run) string {
	stages := judged.stagesFrom(w.self.stage())
	ahead := map[string]bool{}
	for _, s := range stages {
		for _, cluster := range s.clusters {
			ahead[cluster] = true
		}
	}
	overlaps := func(s stage) bool {
		return s.reached && slices.ContainsFunc(s.clusters, func(cluster string) bool { return ahead[cluster] })
	}
	for _, newer := range w.runs.after(judged) {
		switch {
		case newer.state != stateRun && newer.state != stateStop:
		case !newer.initialized.True():
			return fmt.Sprintf("the newer update run %s is starting", newer.name)
		case newer.undoes != "" || lower(newer.index, judged.index):
			return fmt.Sprintf("the newer update run %s goes back to index %s", newer.name, newer.index)
		case slices.ContainsFunc(newer.stages, overlaps):
			return fmt.Sprintf("the run was overtaken by update run %s", newer.name)
		}
	}
	if w.fresh != nil {
		for _, b := range w.fresh.bindings {
			if b.index != judged.index && slices.Contains(stages[0].clusters, b.cluster) {
				return fmt.Sprintf("cluster %s is bound to index %s, not %s", b.cluster, b.index, judged.index)
			}
		}
	}
	return ""
}

func lower(index, than string) bool {
	a, errA := strconv.Atoi(index)
	b, errB := strconv.Atoi(than)
	return errA == nil && errB == nil && a < b
}

// whyNotPassed says why a gate that would approve a request stands in its way.
func (g *gate) whyNotPassed(judged *run) string {
	switch {
	case g.spec.Suspend:
		return fmt.Sprintf("gate %s is suspended", g)
	case !g.judges(judged):
		return fmt.Sprintf("gate %s has no current verdict on the run", g)
	case g.awaitingChange:
		// It is about another change, and has no say in this one.
	case g.phase != v1alpha1.PhasePassed:
		return fmt.Sprintf("gate %s is %s (%s)", g, g.phase, g.reason)
	}
	return ""
}

// whyNoLongerSo holds a gate's verdict against the hub's objects as they are now.
func (w *world) whyNoLongerSo(g *gate) string {
	now := w.fresh.recheck(g)
	if now == nil {
		return fmt.Sprintf("gate %s cannot be confirmed", g)
	}
	switch a := now.Attempt; {
	case now.Phase == v1alpha1.PhaseInvalid || a.UpdateRunUID == "":
		return fmt.Sprintf("gate %s cannot be confirmed: %s", g, messageOf(now))
	case a.SourceUID != g.sourceUID || a.UpdateRunUID != g.runUID || a.Revision != g.revision || a.AwaitingChange != g.awaitingChange:
		return fmt.Sprintf("gate %s has no current verdict on the run", g)
	case !g.awaitingChange && !g.overridden() && now.Phase != v1alpha1.PhasePassed:
		return fmt.Sprintf("gate %s has passed, but its checks no longer hold: %s", g, messageOf(now))
	}
	return ""
}

func messageOf(status *v1alpha1.RolloutGateStatus) string {
	return meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionPassed).Message
}
