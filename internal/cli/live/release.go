package live

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/gates/wait"
)

// Change names a release by what a pipeline knows. The zero value means the source's present target.
type Change struct {
	Revision string
	Expect   *v1alpha1.Expectation
}

// Release follows one change through a gate's source, and reads the gate's verdict on that change and no other.
//
// It holds to a revision, and not to an update run: a run that repeats the revision is followed.
type Release struct {
	fleet  *Fleet
	change Change

	// finder looks for the change, and subject gives what the gate ought to be judging.
	// That is not the newest update run while a stage is still with an older one.
	finder, subject, newest *probe
	// held is the change once it is found. Only its Revision and SourceUID count.
	held wait.Target
	// arrived is set once the gate ought to be judging it.
	arrived bool
}

// Follow starts to look for a change.
func (f *Fleet) Follow(change Change) *Release { return &Release{fleet: f, change: change} }

// Revision gives the change's revision, or "" while that is not known.
func (r *Release) Revision() string { return cmp.Or(r.held.Revision, r.change.Revision) }

// Verdict gives the gate's verdict on the change. Its errors are those of Reading.Judge.
func (r *Release) Verdict(gate *v1alpha1.RolloutGate, now time.Time) (wait.Verdict, error) {
	if gate.Status.Phase == v1alpha1.PhaseInvalid {
		// An invalid gate is so for any revision.
		if verdict := wait.Read(gate, wait.Target{Revision: "any"}); verdict.Outcome == wait.Invalid {
			return verdict, nil
		}
	}
	r.prepare(gate)
	present, err := r.subject.look(now)
	newest, newestErr := r.newest.look(now)
	found, finderErr := present, error(nil)
	if !r.arrived {
		found, finderErr = r.finder.look(now)
	}
	if err := cmp.Or(err, finderErr, newestErr); err != nil {
		return wait.Verdict{}, err
	}
	for _, a := range []aim{present, found} {
		switch a.problem.Reason {
		case v1alpha1.ReasonInvalidSpec:
			return wait.Verdict{Outcome: wait.Invalid, Reason: a.problem.Reason, Message: a.problem.Message}, nil
		case v1alpha1.ReasonSourceUnavailable:
			return pending(a.problem.Message), nil
		}
	}
	if r.arrived && present.Revision != r.held.Revision && newest.Revision == r.held.Revision && newest.UpdateRun != present.UpdateRun {
		// An older run has got to the stage first, and has the gate only until it is done there.
		return pending(r.absence(gate, present, newest)), nil
	}
	if why := r.overtaken(found); why != "" {
		return wait.Verdict{Outcome: wait.Failed, Reason: v1alpha1.ReasonSuperseded, Message: why}, nil
	}
	if !r.arrived {
		if why := cmp.Or(r.find(found), r.absence(gate, present, newest)); why != "" {
			return pending(why), nil
		}
		r.arrived = true
	}
	r.held.SourceUID = cmp.Or(r.held.SourceUID, present.SourceUID)
	return r.read(gate, present), nil
}

// prepare makes the probes for a new generation of the gate.
func (r *Release) prepare(gate *v1alpha1.RolloutGate) {
	if r.subject != nil && r.subject.of == versionOf(gate) {
		return
	}
	if r.subject != nil {
		defer r.subject.Close()
		defer r.finder.Close()
		defer r.newest.Close()
	}
	r.subject = r.fleet.newProbe(gate, func(*v1alpha1.RolloutGateSpec) {})
	r.newest = r.fleet.newProbe(gate, func(spec *v1alpha1.RolloutGateSpec) {
		if dropStage(spec) {
			spec.Revision = ""
		}
	})
	r.finder = r.fleet.newProbe(gate, func(spec *v1alpha1.RolloutGateSpec) {
		switch {
		case r.change.Expect != nil && spec.Source == nil:
			// Members have no target to compare: only the revision of the objects that carry the change names it.
			spec.Revision, spec.Expect = "", r.change.Expect
		case r.change != Change{}:
			spec.Revision, spec.Expect = cmp.Or(r.change.Revision, spec.Revision), r.change.Expect
		default:
			dropStage(spec)
		}
	})
}

// dropStage makes a spec follow the newest update run, and says whether it had a stage.
func dropStage(spec *v1alpha1.RolloutGateSpec) bool {
	if spec.Source == nil || spec.Source.KubeFleet == nil || spec.Source.KubeFleet.Stage == "" {
		return false
	}
	spec.Source.KubeFleet.Stage = ""
	return true
}

// overtaken says why the change can no longer pass, or gives "".
func (r *Release) overtaken(now aim) string {
	switch {
	case !r.arrived && r.change.Revision != "" && now.superseded != "":
		return now.superseded
	case r.held.Revision == "" || now.Revision == "":
		return ""
	case now.Revision != r.held.Revision:
		return fmt.Sprintf("revision %s was superseded by revision %s", r.held.Revision, now.Revision)
	case r.held.SourceUID != "" && now.SourceUID != "" && now.SourceUID != r.held.SourceUID:
		return fmt.Sprintf("revision %s was superseded: the gate's source is now another object", r.held.Revision)
	}
	return ""
}

// find holds to the finder's revision, or says why that is not the change.
func (r *Release) find(found aim) string {
	switch {
	case found.Revision == "":
		return cmp.Or(found.problem.Message, "the source has no revision yet")
	case found.awaitingChange && r.change.Expect != nil:
		return fmt.Sprintf("revision %s does not carry %s", found.Revision, describe(r.change.Expect))
	case found.awaitingChange && found.superseded == "":
		return fmt.Sprintf("revision %s does not carry what the gate's spec.expect lists", found.Revision)
	case r.change.Revision != "" && found.Revision != r.change.Revision:
		return fmt.Sprintf("revision %s carries the change, not %s", found.Revision, r.change.Revision)
	case found.upcoming != "":
		return found.upcoming
	}
	r.held.Revision, r.held.SourceUID = found.Revision, cmp.Or(r.held.SourceUID, found.SourceUID)
	return ""
}

// absence says why the gate is not to judge the held revision yet, or gives "".
func (r *Release) absence(gate *v1alpha1.RolloutGate, present, newest aim) string {
	switch {
	case newest.Revision == r.held.Revision && newest.UpdateRun != present.UpdateRun:
		return fmt.Sprintf("update run %s has not reached the gate's stage, which is still with %s", newest.UpdateRun, present.UpdateRun)
	case present.Revision == r.held.Revision:
		return ""
	case gate.Spec.Revision != "":
		return fmt.Sprintf("the gate's spec.revision is %s, not %s", gate.Spec.Revision, r.held.Revision)
	case present.Revision == "":
		return present.problem.Message
	case present.UpdateRun != "":
		return fmt.Sprintf("the gate is with update run %s of revision %s, not %s", present.UpdateRun, present.Revision, r.held.Revision)
	}
	return fmt.Sprintf("the source's target is revision %s, not %s", present.Revision, r.held.Revision)
}

// read accepts a verdict only on what the source shows now.
func (r *Release) read(gate *v1alpha1.RolloutGate, present aim) wait.Verdict {
	if present.Revision == "" {
		return pending(present.problem.Message)
	}
	verdict := wait.Read(gate, present.Target)
	// To wait.Read an empty field matches anything. Here it means that the source or the run is gone.
	if a := gate.Status.Attempt; verdict.Reason != wait.ReasonNotJudged && (a.SourceUID != string(present.SourceUID) || a.UpdateRun != present.UpdateRun) {
		return pending("the gate's verdict is about a source or an update run that it no longer has")
	}
	return verdict
}

func pending(why string) wait.Verdict {
	return wait.Verdict{Outcome: wait.Undecided, Reason: wait.ReasonNotJudged, Message: why}
}

func describe(expect *v1alpha1.Expectation) string {
	var parts []string
	for _, image := range expect.Images {
		parts = append(parts, "image "+image)
	}
	for _, key := range slices.Sorted(maps.Keys(expect.Annotations)) {
		parts = append(parts, "annotation "+key+"="+string(expect.Annotations[key]))
	}
	return strings.Join(parts, " and ")
}
