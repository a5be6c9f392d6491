package gates

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/rolloutgate/rolloutgate/api/fleet"
	"github.com/rolloutgate/rolloutgate/cel"
)

// entry is one cluster under one gate's rules.
type entry struct {
	observed *Cluster
	// view is what expressions read.
	view fleet.Cluster
	role role
	// lacking marks a cluster that the gate names and the source does not have.
	lacking bool
	results
	// position is the index in assessment.listed.
	position int
	// message caches describe.
	message string
}

type role uint8

const (
	roleIgnored role = iota
	roleLeftOut
	roleJudged
)

// Clusters are reported in order of rank, then of name.
const (
	rankFailing byte = iota
	rankBlocking
	rankPending
	rankLeftOut
	rankReady
)

// assessment holds the per-cluster results and their running totals, so that a change to one cluster
// costs one cluster's expressions.
type assessment struct {
	rules *rules
	input cel.Input
	// since is the time from which samples count.
	since time.Time
	run   *cel.Run

	// entries runs parallel to Observation.Clusters.
	entries []entry
	// listed holds the selected clusters by name, with those that are lacking or left out; ranks runs parallel to it.
	listed []*entry
	ranks  []byte
	// clusterSet is a hash of the names of the judged clusters.
	clusterSet string
	lacking    []string
	totals     totals
}

// assess evaluates every cluster.
func assess(r *rules, observed *Observation, since, now time.Time) *assessment {
	a := &assessment{
		rules:   r,
		input:   cel.Input{Revision: observed.Revision, Source: observed.Source, Params: r.params, Now: now},
		since:   since,
		entries: make([]entry, len(observed.Clusters)),
		totals:  newTotals(r),
	}
	unseen := r.selection.names.Clone()
	for i, c := range observed.Clusters {
		unseen.Delete(c.Name)
		e := &a.entries[i]
		if a.fill(e, c); e.role != roleIgnored {
			a.listed = append(a.listed, e)
		}
	}
	if len(unseen) > 0 {
		for name := range unseen {
			a.listed = append(a.listed, lackingEntry(name))
		}
		slices.SortFunc(a.listed, func(x, y *entry) int { return cmp.Compare(x.view.Name, y.view.Name) })
	}

	var names []string
	for i, e := range a.listed {
		e.position = i
		if e.lacking {
			a.lacking = append(a.lacking, e.view.Name)
			a.applyStandardChecks(e)
		}
		if e.role == roleJudged {
			a.input.Clusters = append(a.input.Clusters, &e.view)
			names = append(names, e.view.Name)
		}
	}
	a.clusterSet = digest(names...)[:16]

	a.run = r.env.Start(a.input)
	a.ranks = make([]byte, len(a.listed))
	for _, e := range a.listed {
		a.score(e)
	}
	return a
}

// update re-evaluates the clusters that were replaced. It returns false, and leaves the assessment
// unusable, if anything changed that bears on other clusters too.
func (a *assessment) update(observed *Observation, since, now time.Time) bool {
	if len(observed.Clusters) != len(a.entries) || observed.Revision != a.input.Revision ||
		!since.Equal(a.since) || !reflect.DeepEqual(&observed.Source, &a.input.Source) {
		return false
	}
	spent := a.run.Spent()
	a.input.Now = now
	a.run = a.rules.env.Start(a.input)
	a.run.Charge(spent)

	for i, c := range observed.Clusters {
		e := &a.entries[i]
		if e.observed == c {
			continue
		}
		before := *e
		if a.fill(e, c); e.role != before.role || c.Name != before.view.Name {
			return false
		}
		if e.role != roleIgnored {
			a.totals.count(&before, -1)
			a.score(e)
		}
	}
	return true
}

func (a *assessment) withinBudget() bool { return a.run.Charge(0) }

// fill derives all that needs no expression.
func (a *assessment) fill(e *entry, c *Cluster) {
	*e = entry{observed: c, view: c.Cluster, position: e.position}
	switch {
	case !a.rules.selection.selects(c):
		return
	case a.rules.selection.leavesOut(c):
		e.role = roleLeftOut
	default:
		e.role = roleJudged
	}
	e.view.Phase = phaseOf(c, a.input.Revision)
	if c.Pending {
		e.view.Failures = nil
		if e.view.Revision == a.input.Revision {
			e.view.Revision = ""
		}
	}
	e.view.Metrics = nil
	for _, sample := range c.Samples {
		if a.sampleProblem(sample) == "" {
			if e.view.Metrics == nil {
				e.view.Metrics = make(map[string]float64, len(c.Samples))
			}
			e.view.Metrics[sample.Name] = sample.Value
		}
	}
	if e.role == roleJudged {
		a.applyStandardChecks(e)
	}
}

// sampleProblem says why a sample does not count, or gives "".
func (a *assessment) sampleProblem(s Sample) string {
	switch {
	case s.Problem != "":
		return s.Problem
	case math.IsNaN(s.Value):
		// NaN compares false both ways, which would silence a failWhen rule.
		return "its value is NaN"
	case s.At.Before(a.since):
		return "no sample has been taken since the revision was released; one counts once the metric's window has passed"
	}
	return ""
}

func (a *assessment) applyStandardChecks(e *entry) {
	for _, t := range a.rules.tests {
		if t.standard != nil && !t.standard.holds(&e.view, a.input.Revision) {
			e.bad |= t.bit
		}
	}
	// A Pending cluster is never ready, even to a gate that skips same-revision.
	e.view.Ready = e.bad == 0 && !e.observed.Pending
}

func lackingEntry(name string) *entry {
	c := &Cluster{
		Cluster: fleet.Cluster{Name: name, Phase: fleet.PhasePending},
		Pending: true,
		Notes:   Notes{Pending: "the source does not have this cluster; place the workload on it, or remove it from clusters.names"},
	}
	return &entry{observed: c, view: c.Cluster, role: roleJudged, lacking: true}
}

// score runs a listed cluster's expressions and adds it to the totals.
func (a *assessment) score(e *entry) {
	for _, t := range a.rules.tests {
		if e.role == roleJudged && t.program != nil && t.perCluster && (!t.failWhen || !e.observed.Pending) {
			t.evaluate(a.run, &e.view, &e.results)
		}
	}
	a.totals.count(e, +1)
	a.ranks[e.position] = e.rank(a.rules)
}

// evaluate runs the test's expression and sets its bit in into. The cluster is nil for a fleet test.
func (t *test) evaluate(run *cel.Run, cluster *fleet.Cluster, into *results) {
	switch value, err := run.Bool(t.program, cluster); {
	case err != nil:
		into.errs |= t.bit
	case value == t.failWhen:
		into.bad |= t.bit
	}
}

// passes says whether the cluster passes every per-cluster check.
func (e *entry) passes(r *rules) bool {
	return !e.observed.Pending && e.missed()&r.checks == 0
}

func (e *entry) rank(r *rules) byte {
	switch {
	case e.role == roleLeftOut:
		return rankLeftOut
	case e.observed.Pending:
		return rankPending
	case e.missed() == 0:
		return rankReady
	case len(e.view.Failures) > 0 || e.bad&r.failWhen != 0:
		return rankFailing
	}
	return rankBlocking
}

// inOrder yields the listed clusters, blockers first.
func (a *assessment) inOrder() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for rank := rankFailing; rank <= rankReady; rank++ {
			for at := 0; ; at++ {
				skip := bytes.IndexByte(a.ranks[at:], rank)
				if skip < 0 {
					break
				}
				if at += skip; !yield(a.listed[at]) {
					return
				}
			}
		}
	}
}

// first gives the first cluster in order that matches, or nil.
func (a *assessment) first(matches func(*entry) bool) *entry {
	for e := range a.inOrder() {
		if e.role == roleJudged && matches(e) {
			return e
		}
	}
	return nil
}
