package updaterun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

const (
	// maxRounds allows for the three writes of a rollback, the read that confirms them, and some lost races.
	maxRounds = 8
	// maxMarks bounds the annotation on a failed run. The oldest marks go first.
	maxMarks = 50

	annotationCreatedBy = "rolloutgate.dev/created-by"
)

var actionsTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "rolloutgate_actions_total",
	Help: "Writes to KubeFleet by action (approve, stop, rollback or mark) and result (done or error).",
}, []string{"action", "result"})

// takeSteps reads, decides and writes until nothing is due, and returns the last world that it read.
func (r *reconciler) takeSteps(ctx context.Context, object *v1alpha1.RolloutGate, w *world) (*world, decision, error) {
	lost := errors.New("the update run keeps changing")
	for range maxRounds {
		fresh, err := r.readFresh(ctx, w)
		if err != nil {
			return w, decision{}, err
		}
		w = fresh
		d := w.decide()
		switch s := d.step.(type) {
		case nil:
			return w, d, nil
		case *approval:
			if err = r.approve(ctx, object, w.self, s); err == nil {
				// Only a further approval is worth reading all the evidence again.
				s.request.conditions = approvedConditions(s.request, w.self, r.now())
				if d = w.decide(); d.step == nil {
					return w, d, nil
				}
			}
		case *marking:
			err = r.mark(ctx, object, w.self, s)
		case *rollback:
			err = r.rollBack(ctx, object, w.self, s)
		}
		if lostRace(err) {
			lost = err
		} else if err != nil {
			return w, decision{}, err
		}
	}
	return w, decision{}, lost
}

// lostRace says whether someone else wrote first, which calls for a new decision and is no fault.
func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (r *reconciler) now() metav1.Time { return metav1.NewTime(r.Clock.Now()).Rfc3339Copy() }

// approvedConditions keeps the request's other conditions, since a merge patch replaces the whole list.
func approvedConditions(waiting *request, self *gate, now metav1.Time) []metav1.Condition {
	approved := metav1.Condition{
		Type: conditionApproved, Status: metav1.ConditionTrue, ObservedGeneration: waiting.generation, LastTransitionTime: now,
		Reason: "GatePassed", Message: fmt.Sprintf("RolloutGate %s passed revision %s in attempt %s", self, self.revision, self.attempt),
	}
	if self.overridden() {
		approved.Reason = "GateOverridden"
	}
	conditions := slices.Clone(waiting.conditions)
	meta.SetStatusCondition(&conditions, approved)
	return conditions
}

func (r *reconciler) approve(ctx context.Context, object *v1alpha1.RolloutGate, self *gate, s *approval) error {
	var change document
	change.Status.Conditions = approvedConditions(s.request, self, r.now())
	kind := self.placement.kinds().request
	err := r.hub.patch(ctx, kind, self.placement.namespace, s.request.identity, "status", change)
	return r.record(ctx, object, err, deed{
		action: "approve", reason: v1alpha1.ReasonApproved, on: reference(kind, self, s.request.identity),
		note: fmt.Sprintf("approved %s for revision %s", s.request.name, self.revision),
	})
}

func (r *reconciler) mark(ctx context.Context, object *v1alpha1.RolloutGate, self *gate, s *marking) error {
	marks := slices.Clone(s.run.marks)
	if i := slices.IndexFunc(marks, self.made); i >= 0 {
		marks[i] = s.mark
	} else {
		marks = append(marks[max(0, len(marks)-maxMarks+1):], s.mark)
	}
	encoded, err := json.Marshal(marks)
	if err != nil {
		return err
	}
	change := document{Metadata: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationFailedBy: string(encoded)}}}
	kind := self.placement.kinds().run
	did := deed{action: "mark", on: reference(kind, self, s.run.identity)}
	switch cause := fmt.Sprintf("revision %s failed (%s)", self.revision, self.reason); {
	case s.stop:
		change.Spec.State = stateStop
		did.action, did.reason, did.note = "stop", v1alpha1.ReasonRunStopped, fmt.Sprintf("stopped update run %s: %s", s.run.name, cause)
	case len(marks) > len(s.run.marks):
		did.reason, did.note = "RunMarked", fmt.Sprintf("marked update run %s as failed: %s", s.run.name, cause)
	}
	return r.record(ctx, object, r.hub.patch(ctx, kind, self.placement.namespace, s.run.identity, "", change), did)
}

// rollBack names the new run after the failed one's UID, so that the API server lets only one be created.
// The name is well within KubeFleet's 63 characters.
func (r *reconciler) rollBack(ctx context.Context, object *v1alpha1.RolloutGate, self *gate, s *rollback) error {
	name, kind := "rollback-"+s.run.uid, self.placement.kinds().run
	cause := fmt.Sprintf("revision %s of update run %s failed (%s)", self.revision, s.run.name, self.reason)
	err := r.hub.create(ctx, kind, self.placement.namespace, document{
		Metadata: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{v1alpha1.LabelRollbackOf: s.run.uid},
			Annotations: map[string]string{annotationCreatedBy: fmt.Sprintf("RolloutGate %s: %s", self, cause)},
		},
		Spec: runSpec{
			PlacementName: self.placement.name, ResourceSnapshotIndex: s.target.Revision,
			Strategy: self.spec.Actions.RollbackStrategy, State: stateRun,
		},
	})
	return r.record(ctx, object, err, deed{
		action: "rollback", reason: v1alpha1.ReasonRollbackCreated, on: reference(kind, self, identity{name: name}),
		note: fmt.Sprintf("created update run %s to return to revision %s: %s", name, s.target.Revision, cause),
	})
}

// deed describes a write. One without a note gets no Event.
type deed struct {
	action, reason, note string
	on                   *corev1.ObjectReference
}

func reference(kind *source.Kind, self *gate, object identity) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: kind.Group + "/" + version, Kind: kind.Kind, Namespace: self.placement.namespace, Name: object.name, UID: types.UID(object.uid),
	}
}

// record counts a write, and gives one that succeeded its Event. It returns the write's error, in context.
func (r *reconciler) record(ctx context.Context, object *v1alpha1.RolloutGate, err error, did deed) error {
	if err != nil {
		if !lostRace(err) {
			actionsTotal.WithLabelValues(did.action, "error").Inc()
		}
		return fmt.Errorf("writing %s %s: %w", did.on.Kind, did.on.Name, err)
	}
	actionsTotal.WithLabelValues(did.action, "done").Inc()
	if did.note == "" {
		return nil
	}
	eventType := corev1.EventTypeWarning
	if did.reason == v1alpha1.ReasonApproved {
		eventType = corev1.EventTypeNormal
	}
	r.events.Eventf(object, did.on, eventType, did.reason, "Act", "%s", printable(did.note))
	log.FromContext(ctx).Info("Acted", "action", did.action, "note", did.note)
	return nil
}
