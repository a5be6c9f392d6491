package updaterun

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

var yes, no = source.Condition{Status: "True"}, source.Condition{Status: "False", Message: "it went\x1b[0m wrong"}

// runOf makes run rN with index N, created in second N, that has reached so many of three stages.
func runOf(n, reached int) *run {
	name := fmt.Sprint("r", n)
	r := &run{identity: identity{name: name, uid: "uid-" + name}, index: fmt.Sprint(n), state: stateRun, created: time.Unix(int64(n), 0), initialized: yes}
	for i, s := range []string{"canary", "staging", "prod"} {
		r.stages = append(r.stages, stage{name: s, before: name + "-before-" + s, after: name + "-after-" + s, reached: i < reached, clusters: []string{s + "-1"}})
	}
	return r
}

func gateOn(name string, phase v1alpha1.Phase, actions v1alpha1.Actions) *gate {
	return &gate{
		namespace: "shop", name: name, judged: true,
		spec: &v1alpha1.RolloutGateSpec{Source: &v1alpha1.Source{KubeFleet: &v1alpha1.KubeFleetSource{Stage: "staging"}}, Actions: &actions},
		verdict: verdict{
			phase: phase, reason: "Why", attempt: "a1", revision: "3", run: "r3", runUID: "uid-r3", runUnfinished: true, blamesWorkload: true,
			targets: []v1alpha1.RollbackTarget{{UpdateRun: "r2", Revision: "2"}, {UpdateRun: "r1", Revision: "1"}},
		},
	}
}

// worldOf has r3 waiting after staging, and r1 and r2 before it.
func worldOf(self *gate) *world {
	return &world{
		self: self, gates: []*gate{self}, runs: runs{runOf(3, 2), runOf(2, 3), runOf(1, 3)}, strategyExists: true,
		requests: []*request{{identity: identity{name: "r3-after-staging"}, stage: "staging", generation: 1}},
		fresh: &freshFacts{
			bindings: []*binding{{cluster: "staging-1", index: "3"}}, snapshots: []presence{{Slot: "1"}, {Slot: "2"}},
			recheck: func(*gate) *v1alpha1.RolloutGateStatus {
				return &v1alpha1.RolloutGateStatus{Phase: v1alpha1.PhasePassed, Attempt: &v1alpha1.Attempt{UpdateRunUID: "uid-r3", Revision: "3"}}
			},
		},
	}
}

func describe(d decision) string {
	switch s := d.step.(type) {
	case *approval:
		return "approve " + s.request.name
	case *marking:
		return fmt.Sprintf("mark stop=%t %s%s", s.stop, s.mark.Rollback, s.mark.NoRollback)
	case *rollback:
		return "roll back to " + s.target.Revision
	}
	return d.reason + ": " + d.message
}

func TestApprovals(t *testing.T) {
	both := v1alpha1.Actions{Approve: []v1alpha1.ApprovalPoint{v1alpha1.ApproveAfterStage, v1alpha1.ApproveBeforeNextStage}}
	newer := func(reached int, change func(*run)) func(*world) {
		return func(w *world) {
			w.runs = append(w.runs, runOf(4, reached))
			change(w.runs[3])
		}
	}
	sibling := func(phase v1alpha1.Phase, actions v1alpha1.Actions, change func(*gate)) func(*world) {
		return func(w *world) {
			w.gates = append(w.gates, gateOn("other", phase, actions))
			change(w.gates[1])
		}
	}
	answer := func(status metav1.ConditionStatus, generation int64) func(*world) {
		return func(w *world) {
			w.requests[0].conditions = []metav1.Condition{{Type: "Approved", Status: status, ObservedGeneration: generation}}
		}
	}
	const approve = "^approve r3-after-staging$"
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"all is well":                     {func(*world) {}, approve},
		"a newer run is a stage behind":   {newer(1, func(*run) {}), approve},
		"a newer run is parked":           {newer(0, func(r *run) { r.state, r.initialized = "Initialize", source.Condition{} }), approve},
		"a newer run was refused":         {newer(0, func(r *run) { r.initialized = no }), approve},
		"a newer run is not initialized":  {newer(0, func(r *run) { r.initialized = source.Condition{} }), "r4 is starting"},
		"a newer run has the stage":       {newer(2, func(*run) {}), "overtaken by update run r4"},
		"a hotfix went straight to prod":  {newer(0, func(r *run) { r.stages[2].reached = true }), "overtaken by update run r4"},
		"a staged rollback has begun":     {newer(1, func(r *run) { r.index = "2" }), "r4 goes back to index 2"},
		"the run was recreated":           {func(w *world) { w.runs[0].uid = "another" }, "^Idle: update run r3 is not there"},
		"the gate judges another index":   {func(w *world) { w.self.revision = "2" }, "^Idle: .*revision 2, but update run r3 carries index 3"},
		"the gate awaits another change":  {func(w *world) { w.self.awaitingChange = true }, "^Idle: .*spec.expect"},
		"the gate is suspended":           {func(w *world) { w.self.spec.Suspend = true }, "^Suspended"},
		"the run has ended":               {func(w *world) { w.runs[0].succeeded = no }, "the run has ended"},
		"a person marked the run":         {func(w *world) { w.runs[0].failed = true }, "has the annotation"},
		"a person said no":                {answer(metav1.ConditionFalse, 0), "set its Approved condition to False"},
		"an approval that would not hold": {answer(metav1.ConditionTrue, 0), approve},
		"an approval that holds":          {answer(metav1.ConditionTrue, 1), "^Approved"},
		"the request names another stage": {func(w *world) { w.requests[0].stage = "prod" }, "^Idle: nothing is due"},
		"the stage asks for no approval":  {func(w *world) { w.runs[0].stages[1].after, w.runs[0].stages[2].before = "", "" }, "^Idle: .*has no approval"},
		"the request is two stages on": {func(w *world) {
			w.self.spec.Source.KubeFleet.Stage, w.runs[0].stages[1].clusters = "canary", nil
			w.requests[0].name, w.requests[0].stage = "r3-before-prod", "prod"
		}, "^Idle: nothing is due"},

		"a sibling is overridden and suspended": {sibling(v1alpha1.PhasePassed, both, func(g *gate) { g.spec.Suspend = true }), "shop/other is suspended"},
		"a sibling passed another run":          {sibling(v1alpha1.PhasePassed, both, func(g *gate) { g.runUID = "uid-r2" }), "shop/other has no current verdict"},
		"a sibling is pinned to another run":    {sibling(v1alpha1.PhaseFailed, both, func(g *gate) { g.spec.Source.KubeFleet.UpdateRun = "r2" }), approve},
		"a sibling is on another stage":         {sibling(v1alpha1.PhaseWaiting, both, func(g *gate) { g.spec.Source.KubeFleet.Stage = "prod" }), approve},
		"a sibling's change has just arrived":   {sibling(v1alpha1.PhaseWaiting, both, func(g *gate) { g.awaitingChange = true }), "shop/other has no current verdict"},
		"a suspended sibling has failed the run": {
			sibling(v1alpha1.PhaseFailed, v1alpha1.Actions{OnFailure: v1alpha1.FailureStop}, func(g *gate) { g.spec.Suspend = true }), "shop/other has failed the run",
		},
		"a sibling is about to stop the run": {
			sibling(v1alpha1.PhaseFailed, v1alpha1.Actions{OnFailure: v1alpha1.FailureStop}, func(*gate) {}), "shop/other has failed the run",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldOf(gateOn("self", v1alpha1.PhasePassed, both))
			c.change(w)
			NewWithT(t).Expect(describe(w.decide())).To(MatchRegexp(c.want))
		})
	}
}

func TestWhatFollowsTheStop(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"the newest target":              {func(*world) {}, "^roll back to 2$"},
		"its run was deleted":            {func(w *world) { w.runs = w.runs[:1] }, "^roll back to 2$"},
		"it is marked":                   {func(w *world) { w.runs[1].failed = true }, "^roll back to 1$"},
		"a gate's history has it failed": {func(w *world) { w.gates = append(w.gates, &gate{failures: w.self.targets[:1]}) }, "^roll back to 1$"},
		"all are failed":                 {func(w *world) { w.self.failures = w.self.targets }, "^mark stop=false a gate has failed every"},
		"someone resumed the run":        {func(w *world) { w.runs[0].state = stateRun }, "^mark stop=false someone has resumed it"},
		"the clusters have moved on":     {func(w *world) { w.fresh.bindings[0].index = "4" }, "^mark stop=false no cluster is bound to index 3"},
		"a newer run is parked": {func(w *world) {
			w.runs = append(w.runs, &run{identity: identity{name: "r4"}, created: time.Unix(4, 0)})
		}, "r4 exists"},
		"a newer run was refused":      {func(w *world) { w.runs = append(w.runs, &run{created: time.Unix(4, 0), initialized: no}) }, "^roll back to 2$"},
		"another gate has rolled back": {func(w *world) { w.runs[0].marks = append(w.runs[0].marks, mark{Rollback: "undo"}) }, "^mark stop=false undo$"},
		"a new attempt fails a resumed run": {func(w *world) {
			w.self.attempt, w.runs[0].state, w.runs[0].marks[0].Rollback = "a2", stateRun, "undo"
		}, "^mark stop=true undo$"},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldOf(gateOn("self", v1alpha1.PhaseFailed, v1alpha1.Actions{OnFailure: v1alpha1.FailureRollBack, RollbackStrategy: "all"}))
			w.runs[0].state, w.runs[0].marks = stateStop, []mark{{Gate: "shop/self", Attempt: "a1", Stopped: true}}
			c.change(w)
			NewWithT(t).Expect(describe(w.decide())).To(MatchRegexp(c.want))
		})
	}
}

func TestEditingStopIntoRollBackRollsNothingBack(t *testing.T) {
	w := worldOf(gateOn("self", v1alpha1.PhaseFailed, v1alpha1.Actions{OnFailure: v1alpha1.FailureStop}))
	w.runs[0].marks, w.runs[0].state = []mark{w.decide().step.(*marking).mark}, stateStop
	w.self.spec.Actions.OnFailure = v1alpha1.FailureRollBack
	NewWithT(t).Expect(describe(w.decide())).To(MatchRegexp("^NoRollback: .*onFailure was Stop"))
}

func TestARollbackComesStraightAfterItsRunWithinOneSecond(t *testing.T) {
	for _, name := range []string{"a-rollback", "z-rollback"} {
		g := NewWithT(t)
		failed, next := &run{identity: identity{name: "r1", uid: "1"}}, &run{identity: identity{name: "r2", uid: "2"}}
		undo := &run{identity: identity{name: name, uid: "3"}, undoes: "1"}
		all := runs{failed, undo, next}
		g.Expect(all.after(failed)).To(Equal(runs{undo, next}))
		g.Expect(all.after(undo)).To(Equal(runs{next}))
		g.Expect(all.after(next)).To(BeEmpty())
	}
}

func TestRollbackStatus(t *testing.T) {
	g := NewWithT(t)
	w := worldOf(gateOn("self", v1alpha1.PhaseFailed, v1alpha1.Actions{}))
	progressing := &v1alpha1.Rollback{UpdateRun: "undo", Revision: "2", Phase: v1alpha1.RollbackProgressing}
	g.Expect(w.rollbackStatus(progressing)).To(Equal(progressing), "the watch has yet to bring it")

	w.runs[0].marks = []mark{{Rollback: "undo"}}
	g.Expect(w.rollbackStatus(progressing)).To(And(HaveField("Phase", v1alpha1.RollbackFailed), HaveField("Message", ContainSubstring("deleted"))))

	w.runs = append(w.runs, &run{identity: identity{name: "undo"}, index: "2", undoes: "uid-r3", succeeded: no})
	g.Expect(w.rollbackStatus(nil)).To(Equal(&v1alpha1.Rollback{UpdateRun: "undo", Revision: "2", Phase: v1alpha1.RollbackFailed, Message: "it went [0m wrong"}))
	g.Expect(printable("x" + strings.Repeat("é", maxMessage))).To(HaveLen(maxMessage - 1))
}

func TestAnAnnotationWrittenByHandStillMarksARun(t *testing.T) {
	item := clusterScoped.run.Decode([]byte(`{"metadata": {"name": "r1", "annotations": {"` + v1alpha1.AnnotationFailedBy + `": "[{\"gate\": 1}]"}}}`))
	g := NewWithT(t)
	g.Expect(item.Err).NotTo(HaveOccurred())
	g.Expect(item.Object.(*run).failed).To(BeTrue())
	g.Expect(item.Object.(*run).marks).To(BeEmpty())
}
