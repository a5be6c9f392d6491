package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/test/fleetsim"
)

// plot is what becomes of a release.
type plot struct {
	name string
	// health is how it behaves on cluster, which is in stage.
	health         fleetsim.Health
	cluster, stage string
	// late means that it turns bad only after it has passed everywhere, and then heals.
	late bool
}

var (
	good            = plot{name: "good"}
	crashesInCanary = plot{name: "crashes in canary", health: fleetsim.Crashing, cluster: "canary-1", stage: "canary"}
	refusedInCanary = plot{name: "refused in canary", health: fleetsim.Refused, cluster: "canary-1", stage: "canary"}
	crashesInProd   = plot{name: "crashes in prod", health: fleetsim.Crashing, cluster: "prod-2", stage: "prod"}
	regresses       = plot{name: "regresses after a pass", health: fleetsim.Crashing, cluster: "prod-2", stage: "prod", late: true}

	plots = []plot{good, crashesInCanary, crashesInProd, regresses, refusedInCanary, good, good, good}
)

func (p plot) badFromTheStart() bool { return p.health != "" && !p.late }

// release is one rollout, and how far its plot has come.
type release struct {
	plot
	run, image string
	// exact means that no fault excuses another outcome.
	exact             bool
	regressed, healed bool
}

func (r *release) String() string { return fmt.Sprintf("%s (%s)", r.run, r.name) }

// app is a placement with a gate on each stage, which releases again and again.
type app struct {
	*fleetsim.Placement
	w      *world
	random *rand.Rand

	current  *release
	released int
	// rest counts the ticks until the next release, in which a final failure must stay.
	rest int
}

func newApp(w *world, name string, random *rand.Rand) *app {
	a := &app{Placement: w.hub.Place("", name), w: w, random: random, rest: random.IntN(8)}
	a.Define(name+"-all", fleetsim.Stage{Name: "all", MaxConcurrency: 3})
	a.Define(name+"-staged", fleetsim.Stage{Name: "canary", Env: "canary", ApproveAfter: true}, fleetsim.Stage{Name: "prod", Env: "prod", MaxConcurrency: 2})
	_, err := a.Release(w.t.Context(), "app:first", name+"-all")
	w.Expect(err).NotTo(HaveOccurred())
	return a
}

func (a *app) gates(fields string) (manifests string) {
	for stage, approve := range map[string]string{"canary": "approve: [AfterStage],", "prod": ""} {
		manifests += fmt.Sprintf(`---
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata: {name: %[1]s-%[2]s}
spec: {%[6]s source: {kubefleet: {name: %[1]s, stage: %[2]s}}, soak: %[3]s, timeout: %[4]s, actions: {%[5]s onFailure: RollBack, rollbackStrategy: %[1]s-all}}
`, a.Name, stage, soak, timeout, approve, fields)
	}
	return manifests
}

func (a *app) release(p plot, exact bool) {
	a.released++
	r := &release{plot: p, image: fmt.Sprintf("app:v%d", a.released), exact: exact}
	if p.badFromTheStart() {
		a.SetHealth(r.image, p.health, p.cluster)
	}
	a.w.Eventually(func() (err error) {
		r.run, err = a.Release(a.w.t.Context(), r.image, a.Name+"-staged")
		return err
	}, patience).Should(Succeed())
	a.current, a.w.oracle.releases[r.run] = r, r
}

// advance begins a release, or ends one that has come to its end.
func (a *app) advance() {
	r := a.current
	if r == nil {
		if a.rest--; a.rest <= 0 && a.w.releasing {
			a.forgetOldRuns()
			a.release(plots[a.random.IntN(len(plots))], false)
		}
		return
	}
	if outcome := a.outcome(r); outcome != "" {
		a.w.oracle.ended(r, outcome)
		a.current, a.rest = nil, 1+a.random.IntN(3)
	}
}

const (
	passed     = "passed"
	rolledBack = "rolled back"
	recovered  = "failed and recovered"
	// stopped is right only where a fault used up the timeout, or hid the cause or the start of a run.
	stopped = "stopped without a rollback"
)

// outcome gives "" while the release has yet to reach its end.
func (a *app) outcome(r *release) string {
	seen := a.w.seen
	run := seen.runs[r.run]
	canary, prod := seen.verdictOn(a.Name+"-canary", r.run), seen.verdictOn(a.Name+"-prod", r.run)
	for _, status := range []*v1alpha1.RolloutGateStatus{canary, prod} {
		if status.Phase == v1alpha1.PhaseFailed && status.Attempt.SoakedAt == nil {
			return a.outcomeOfFailure(run, status)
		}
	}
	allPassed := canary.Phase == v1alpha1.PhasePassed && prod.Phase == v1alpha1.PhasePassed && run.has("Succeeded")
	switch {
	case r.late && r.regressed && !r.healed:
		if r.healed = prod.Phase == v1alpha1.PhaseFailed; r.healed {
			a.SetHealth(r.image, fleetsim.Healthy, r.cluster)
		}
	case allPassed && r.late && !r.regressed:
		a.SetHealth(r.image, r.health, r.cluster)
		r.regressed = true
	case allPassed && r.late:
		return recovered
	case allPassed:
		return passed
	case run.Spec.State == "Stop" && canary.Attempt != nil && canary.Attempt.SoakedAt != nil && prod.Phase != v1alpha1.PhaseFailed &&
		slices.ContainsFunc(canary.History, func(v v1alpha1.Verdict) bool { return v.UpdateRun == r.run && v.Phase == v1alpha1.PhaseFailed }):
		// Faults kept the canary from soaking again for a whole timeout after it had passed.
		return stopped
	}
	return ""
}

// outcomeOfFailure waits for the action that a final failure calls for.
func (a *app) outcomeOfFailure(run *object, status *v1alpha1.RolloutGateStatus) string {
	attempt := status.Attempt
	switch {
	case attempt.RunUnfinished && attempt.Failure.Workload && len(attempt.RollbackTargets) > 0 && !noTargetLeft(status):
		if status.Rollback != nil && status.Rollback.Phase == v1alpha1.RollbackSucceeded {
			return rolledBack
		}
	case run.Spec.State == "Stop" || run.has("Succeeded"):
		return stopped
	}
	return ""
}

// noTargetLeft says whether every earlier run was failed or has lost its snapshot, as after many bad releases in a row.
func noTargetLeft(status *v1alpha1.RolloutGateStatus) bool {
	c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionActionsReady)
	return c != nil && c.Reason == v1alpha1.ReasonNoRollback && (strings.Contains(c.Message, "every earlier run") || strings.Contains(c.Message, "pruned"))
}

// forgetOldRuns keeps the newest few, so that the cost of a tick does not grow.
func (a *app) forgetOldRuns() {
	runs := a.w.seen.runsOf(a.Name)
	for _, run := range runs[:max(0, len(runs)-3)] {
		a.w.Eventually(a.DeleteRun, patience).WithArguments(a.w.t.Context(), run.Name).Should(Succeed())
	}
}
