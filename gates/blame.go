package gates

import (
	"slices"

	"github.com/rolloutgate/rolloutgate/api/fleet"
	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// A rollback helps only if the workload is at fault. Each function here asks whether the gate would have
// failed anyway had every cluster been reachable and every expression worked; in doubt the answer is no.

// witnessed says whether the cluster's state is fresh evidence about the judged revision.
func (e *entry) witnessed() bool {
	return e.view.Reachable && !e.observed.Pending && !e.observed.Blameless
}

func (a *assessment) failuresBlameWorkload() bool {
	return a.exceedsTolerance(func(e *entry) bool { return e.witnessed() && len(e.view.Failures) > 0 })
}

func (a *assessment) ruleBlamesWorkload(rule *test) bool {
	if rule.perCluster {
		// The status and metrics of a cluster that is still Applying are the old revision's.
		return a.first(func(e *entry) bool {
			return e.witnessed() && e.view.Phase != fleet.PhaseApplying && e.bad&rule.bit != 0
		}) != nil
	}
	return a.badOnWitnesses(rule.bit)
}

// blockersBlameWorkload judges a timeout.
func (a *assessment) blockersBlameWorkload() bool {
	// Being unverified is a gap in the evidence, not a fault of the workload.
	telling := a.rules.checks
	for _, t := range a.rules.tests {
		if t.standard != nil && t.standard.name == v1alpha1.CheckVerified {
			telling &^= t.bit
		}
	}
	faulty := func(e *entry) bool { return e.witnessed() && e.bad&telling != 0 }
	// Clusters that wait behind a faulty one count with it, but prove nothing alone.
	blocking := func(e *entry) bool { return faulty(e) || e.observed.Pending }
	if a.first(faulty) != nil && (a.exceedsTolerance(blocking) || a.first(func(e *entry) bool { return !blocking(e) }) == nil) {
		return true
	}
	return a.badOnWitnesses(a.rules.checks)
}

// exceedsTolerance says whether, in any group, more clusters match than maxUnready allows.
func (a *assessment) exceedsTolerance(matches func(*entry) bool) bool {
	s := &a.rules.selection
	matching := map[group]int{}
	return a.first(func(e *entry) bool {
		if !matches(e) {
			return false
		}
		g := s.groupOf(e.observed)
		matching[g]++
		return matching[g] > s.tolerates(a.totals.groups[g].total)
	}) != nil
}

// badOnWitnesses says whether one of the given fleet tests gives its bad result, and still does when every
// cluster that is unreachable, Pending or unverified is taken to be ready.
func (a *assessment) badOnWitnesses(tests testSet) bool {
	fleetTests := slices.DeleteFunc(slices.Clone(a.rules.tests), func(t *test) bool { return t.perCluster || t.bit&tests == 0 })
	if len(fleetTests) == 0 || a.first((*entry).witnessed) == nil {
		return false
	}
	// What an unwitnessed cluster last reported may be an older revision's, so it borrows a witness's report.
	witness := a.first(func(e *entry) bool { return e.witnessed() && e.passes(a.rules) })
	if witness == nil {
		witness = a.first((*entry).witnessed)
	}
	input := a.input
	input.Clusters = nil
	for _, e := range a.listed {
		view := &e.view
		if !e.witnessed() {
			view = a.asReady(e, witness)
		} else if view.Phase == fleet.PhaseUnverified {
			view = a.asReady(e, e)
		}
		input.Clusters = append(input.Clusters, view)
	}
	// One further budget serves both runs. It is spent only on an attempt that is failing.
	actual, forgiving := a.rules.env.Start(a.input), a.rules.env.Start(input)
	var before, after results
	for _, t := range fleetTests {
		t.evaluate(actual, nil, &before)
	}
	forgiving.Charge(actual.Spent())
	for _, t := range fleetTests {
		t.evaluate(forgiving, nil, &after)
	}
	return before.bad&after.bad != 0
}

// asReady imagines the cluster ready, with the resources and metrics of like.
func (a *assessment) asReady(e, like *entry) *fleet.Cluster {
	c := e.view
	c.Resources, c.Metrics = like.view.Resources, like.view.Metrics
	c.Revision, c.ObservedGeneration, c.Failures = a.input.Revision, c.Generation, nil
	c.Reachable, c.Healthy, c.Verified, c.Ready, c.Phase = true, true, true, true, fleet.PhaseReady
	return &c
}
