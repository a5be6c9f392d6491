package updaterun

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

const (
	stateRun  = "Run"
	stateStop = "Stop"
)

type runWire struct {
	source.Header
	Spec   runSpec `json:"spec"`
	Status struct {
		Conditions                source.Conditions `json:"conditions"`
		ResourceSnapshotIndexUsed string            `json:"resourceSnapshotIndexUsed"`
		StagesStatus              []struct {
			StageName  string            `json:"stageName"`
			StartTime  string            `json:"startTime"`
			Conditions source.Conditions `json:"conditions"`
			Before     tasksWire         `json:"beforeStageTaskStatus"`
			After      tasksWire         `json:"afterStageTaskStatus"`
			Clusters   []struct {
				ClusterName string `json:"clusterName"`
			} `json:"clusters"`
		} `json:"stagesStatus"`
	} `json:"status"`
}

type runSpec struct {
	PlacementName         string `json:"placementName,omitempty"`
	ResourceSnapshotIndex string `json:"resourceSnapshotIndex,omitempty"`
	Strategy              string `json:"stagedRolloutStrategyName,omitempty"`
	State                 string `json:"state,omitempty"`
}

type tasksWire []struct {
	ApprovalRequestName string `json:"approvalRequestName"`
}

func (tasks tasksWire) request() (name string) {
	for _, task := range tasks {
		name = cmp.Or(name, task.ApprovalRequestName)
	}
	return name
}

// run is a staged update run.
type run struct {
	identity
	scope, index, state string
	created             time.Time
	// undoes is the UID of the run that a gate made this one to roll back.
	undoes string

	initialized, progressing, succeeded source.Condition
	stages                              []stage

	// failed is set by the annotation whatever it holds, so that a person can set it too.
	failed bool
	marks  []mark
}

type stage struct {
	name string
	// before and after name its approval requests, where the strategy has them.
	before, after string
	reached       bool
	clusters      []string
}

// mark is one entry of the annotation on a failed run: what one attempt of one gate did about it.
// It is written with the stop, so that the decision survives a restart and is never made twice.
type mark struct {
	Gate     string `json:"gate"`
	Attempt  string `json:"attempt"`
	Revision string `json:"revision"`
	Reason   string `json:"reason"`
	Stopped  bool   `json:"stopped,omitempty"`
	// Rollback names the rollback run, and NoRollback says why there is none. With neither, it is undecided.
	Rollback   string `json:"rollback,omitempty"`
	NoRollback string `json:"noRollback,omitempty"`
}

func (r *run) Key() source.Key { return source.Key{Scope: r.scope} }

func (w *runWire) Trim() source.Object {
	meta, conditions := &w.Metadata, w.Status.Conditions
	if meta.Deleting() {
		return nil
	}
	r := &run{
		identity: identityOf(meta), scope: scopeOf(meta.Namespace, w.Spec.PlacementName),
		index: cmp.Or(w.Status.ResourceSnapshotIndexUsed, w.Spec.ResourceSnapshotIndex), state: w.Spec.State,
		undoes:      meta.Labels[v1alpha1.LabelRollbackOf],
		initialized: conditions.Get("Initialized"), progressing: conditions.Get("Progressing"), succeeded: conditions.Get("Succeeded"),
	}
	// A time that does not parse sorts first.
	r.created, _ = time.Parse(time.RFC3339, meta.CreationTimestamp)
	var marks string
	if marks, r.failed = meta.Annotations[v1alpha1.AnnotationFailedBy]; json.Unmarshal([]byte(marks), &r.marks) != nil {
		r.marks = nil
	}
	for _, status := range w.Status.StagesStatus {
		s := stage{
			name: status.StageName, before: status.Before.request(), after: status.After.request(),
			reached: status.StartTime != "" || status.Conditions.Get("Succeeded").Status != "",
		}
		for _, cluster := range status.Clusters {
			s.clusters = append(s.clusters, cluster.ClusterName)
		}
		r.stages = append(r.stages, s)
	}
	return r
}

// refused says whether the run failed to initialize. It will never touch a cluster.
func (r *run) refused() bool { return r.initialized.False() }

func (r *run) finished() bool { return r.refused() || r.succeeded.True() || r.succeeded.False() }

func (r *run) running() bool { return !r.finished() && r.state == stateRun }

// stagesFrom gives the stage of that name and those after it, or nothing.
func (r *run) stagesFrom(name string) []stage {
	if i := slices.IndexFunc(r.stages, func(s stage) bool { return s.name == name }); i >= 0 {
		return r.stages[i:]
	}
	return nil
}

// runs are those of one placement.
type runs []*run

func (all runs) find(matches func(*run) bool) *run {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

func (all runs) withUID(uid string) *run {
	return all.find(func(r *run) bool { return uid != "" && r.uid == uid })
}

func (all runs) rollbackOf(uid string) *run {
	return all.find(func(r *run) bool { return uid != "" && r.undoes == uid })
}

// after lists the runs that were created after one, and were not refused.
func (all runs) after(judged *run) runs {
	return slices.DeleteFunc(slices.Clone(all), func(r *run) bool {
		if r == judged || r.refused() {
			return true
		}
		if order := r.created.Compare(judged.created); order != 0 {
			return order < 0
		}
		// Creation times count whole seconds, and within one a gate orders runs by name.
		// A rollback's name says nothing, but it comes straight after the run that it undoes.
		return cmp.Or(all.withUID(r.undoes), r).compare(cmp.Or(all.withUID(judged.undoes), judged)) < 0 || judged.undoes == r.uid
	})
}

func (r *run) compare(other *run) int {
	return cmp.Or(r.created.Compare(other.created), cmp.Compare(r.name, other.name))
}
