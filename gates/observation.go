package gates

import (
	"time"

	"github.com/rolloutgate/rolloutgate/api/fleet"
	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// Observation is what a platform proves about a fleet at one moment.
type Observation struct {
	Source fleet.Source
	// SourceUID tells a recreated source from its predecessor.
	SourceUID string
	// Revision is the one to judge: the gate's pinned revision, or else the source's target.
	Revision string
	// Run is the zero value where no update run is judged.
	Run Run

	// Problem, unless it is the zero value, keeps the checks from holding.
	Problem Problem
	// Unsettled means that the source can name no revision for now, and Problem says why.
	// The attempt in progress keeps its revision and any final failure, and its timers stop.
	Unsettled bool
	// Superseded, unless it is empty, says why the pinned revision can no longer arrive.
	Superseded string
	// Displaced is for revisions that have no order. Unless it is empty, it says that the source offers another
	// than the pinned one, which means Superseded if this attempt has been released to a cluster.
	Displaced string
	// Target lists the resources of Revision, for spec.expect.
	Target []fleet.Resource

	// Clusters is sorted by name, with no name twice. A Judge reuses its work for a pointer that it has
	// seen in the previous observation, so replace a Cluster that changes and never modify one.
	Clusters []*Cluster
}

// Run identifies the update run that carries a revision.
type Run struct {
	Name, UID  string
	Unfinished bool
	// RollbackTargets are the earlier runs that could be returned to, newest first.
	RollbackTargets []v1alpha1.RollbackTarget
}

// Problem is something wrong with the source as a whole.
type Problem struct {
	// Reason is ReasonSourceNotFound, ReasonSourceNotReady, ReasonSourceUnavailable or ReasonInvalidSpec.
	// The last two mean that nothing was observed, so the attempt in progress is kept as it is.
	Reason string
	// Message names the cause and what would help.
	Message string
}

func (p Problem) blind() bool {
	return p.Reason == v1alpha1.ReasonSourceUnavailable || p.Reason == v1alpha1.ReasonInvalidSpec
}

// Cluster is what a platform proves about one cluster. The Judge derives Ready, Phase and Metrics.
type Cluster struct {
	fleet.Cluster

	// Pending means that the revision has not been released to the cluster.
	Pending bool
	// ApplyFailed means that at least one of the failures is a failure to apply.
	ApplyFailed bool
	// LabelsUnknown means that the platform's cluster object is missing. Such a cluster matches
	// every selector and is never optional, so that it cannot drop out of a gate unseen.
	LabelsUnknown bool
	// NeverOptional means that the cluster is unreachable through a fault of configuration, not an outage.
	NeverOptional bool
	// ReleaseUnknown means that an unreachable cluster may as well be Pending, so it starts no clock.
	ReleaseUnknown bool
	// Unverifiable means that the cluster is unverified for a reason that no live object can remove.
	Unverifiable bool
	// Blameless means that nothing ties what is wrong with the cluster to the revision, so it causes no rollback.
	Blameless bool

	Notes   Notes
	Samples []Sample
}

// Notes give the platform's reason for each claim that it could not prove, and the remedy where it knows one.
// They must not change while the facts do not: no ages, no counters.
type Notes struct {
	Pending, Unreachable, Applying, Unhealthy, Unverified string
}

// Sample is the latest value of one metric on one cluster.
type Sample struct {
	Name  string
	Value float64
	// At is when it was taken. A sample from before the revision reached a selected cluster does not count.
	At time.Time
	// Problem, unless it is empty, says why there is no value.
	Problem string
}
