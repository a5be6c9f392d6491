package wait_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/gates/wait"
)

// status is what the controller writes for a revision at a generation.
func status(generation int64, phase v1alpha1.Phase, revision string) v1alpha1.RolloutGateStatus {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	s := v1alpha1.RolloutGateStatus{
		ObservedGeneration: generation, Phase: phase, Revision: revision,
		Attempt: &v1alpha1.Attempt{
			ID: "a", Revision: revision, SourceUID: "source", UpdateRun: "web-r" + revision, UpdateRunUID: "run", StartedAt: metav1.NewMicroTime(now),
		},
		Conditions: []metav1.Condition{{
			Type: v1alpha1.ConditionPassed, Status: metav1.ConditionFalse, Reason: "Is" + string(phase), Message: "because",
			ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
		}},
	}
	if phase == v1alpha1.PhasePassed {
		s.PassedRevision, s.Conditions[0].Status = revision, metav1.ConditionTrue
	}
	return s
}

func TestReadAndThePredicateAgree(t *testing.T) {
	type gate = v1alpha1.RolloutGate
	target := wait.Target{Revision: "7", SourceUID: "source", UpdateRun: "web-r7", UpdateRunUID: "run"}
	passed := &gate{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: status(2, v1alpha1.PhasePassed, "7")}
	for name, c := range map[string]struct {
		change  func(*gate)
		outcome wait.Outcome
		message string
	}{
		"progress only":      {func(g *gate) { g.Status.Progress, g.Labels = "3/3", map[string]string{"a": "b"} }, wait.Passed, "because"},
		"failed":             {func(g *gate) { g.Status = status(2, v1alpha1.PhaseFailed, "7") }, wait.Failed, "because"},
		"soaking":            {func(g *gate) { g.Status = status(2, v1alpha1.PhaseSoaking, "7") }, wait.Undecided, "because"},
		"held":               {func(g *gate) { g.Status = status(2, v1alpha1.PhaseHeld, "7") }, wait.Undecided, "because"},
		"an unknown phase":   {func(g *gate) { g.Status.Phase = "Later" }, wait.Undecided, "because"},
		"invalid":            {func(g *gate) { g.Status = status(2, v1alpha1.PhaseInvalid, "") }, wait.Invalid, "because"},
		"invalid before":     {func(g *gate) { g.Status = status(1, v1alpha1.PhaseInvalid, "") }, wait.Undecided, "generation 2"},
		"an edited spec":     {func(g *gate) { g.Generation++ }, wait.Undecided, "generation 3"},
		"never judged":       {func(g *gate) { *g = gate{} }, wait.Undecided, "has not judged"},
		"an old pass":        {func(g *gate) { g.Status = status(2, v1alpha1.PhasePassed, "6") }, wait.Undecided, "revision 6, not 7"},
		"an old failure":     {func(g *gate) { g.Status = status(2, v1alpha1.PhaseFailed, "6") }, wait.Undecided, "revision 6, not 7"},
		"another source":     {func(g *gate) { g.Status.Attempt.SourceUID = "old" }, wait.Undecided, `UID "old"`},
		"another run":        {func(g *gate) { g.Status.Attempt.UpdateRun = "old" }, wait.Undecided, `run "old"`},
		"a run of that name": {func(g *gate) { g.Status.Attempt.UpdateRunUID = "old" }, wait.Undecided, `UID "old"`},
		"no attempt":         {func(g *gate) { g.Status.Attempt = nil }, wait.Undecided, "no revision to judge"},
		"no passedRevision":  {func(g *gate) { g.Status.PassedRevision = "" }, wait.Undecided, "because"},
		"being deleted":      {func(g *gate) { g.DeletionTimestamp = &metav1.Time{} }, wait.Undecided, "being deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			changed := passed.DeepCopy()
			c.change(changed)
			verdict := wait.Read(changed, target)
			g.Expect(verdict.Outcome).To(Equal(c.outcome))
			g.Expect(verdict.Message).To(ContainSubstring(c.message))
			g.Expect(wait.VerdictChanged().Update(event.UpdateEvent{ObjectOld: passed, ObjectNew: changed})).To(Equal(c.outcome != wait.Passed))
		})
	}
}

func TestATargetNeedsOnlyItsRevision(t *testing.T) {
	g := NewWithT(t)
	gate := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Generation: 1}, Status: status(1, v1alpha1.PhasePassed, "7")}
	g.Expect(wait.Read(gate, wait.Target{Revision: "7"}).Outcome).To(Equal(wait.Passed))
	g.Expect(wait.Read(gate, wait.Target{UpdateRun: "web-r7"}).Outcome).To(Equal(wait.Undecided))
	g.Expect(wait.Read(nil, wait.Target{Revision: "7"}).Outcome).To(Equal(wait.Undecided))
}

func TestThePredicateLetsOtherEventsThrough(t *testing.T) {
	g := NewWithT(t)
	p, gate := wait.VerdictChanged(), &v1alpha1.RolloutGate{}
	g.Expect(p.Create(event.CreateEvent{Object: gate})).To(BeTrue())
	g.Expect(p.Delete(event.DeleteEvent{Object: gate})).To(BeTrue())
	g.Expect(p.Update(event.UpdateEvent{ObjectOld: &corev1.Pod{}, ObjectNew: &corev1.Pod{}})).To(BeTrue())
}
