package gates

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

const (
	// watchInterval is how often a running timer is stamped as watched.
	watchInterval = time.Minute
	// maxWatchGap is the longest time between two stamps that still counts.
	maxWatchGap = 3 * time.Minute
)

// timers moves an attempt's timers on to the present.
type timers struct {
	spec    *v1alpha1.RolloutGateSpec
	attempt *v1alpha1.Attempt
	now     time.Time

	// running is set if any timer has begun and not ended; next is the earliest moment that matters.
	running bool
	next    time.Time
}

// advance updates the attempt by what was found.
func (t *timers) advance(f *findings) {
	a := t.attempt
	switch {
	case a.Failure != nil && t.unproved():
		// The failure is final.
	case f.blind:
		// Nothing holds and nothing fails. The timeout and its stamp stay, so that a long
		// blindness is treated as a gap in watching once it ends.
		t.stopSoak()
		a.FailingSince, a.Rules = nil, nil
	default:
		t.restartAfterGap()
		t.fail(t.run(f))
		if a.Failure != nil && t.unproved() {
			t.stopAll()
		}
		t.stampWatched()
	}
}

// run advances each timer, and returns the failure that holds now, if any.
func (t *timers) run(f *findings) *v1alpha1.Failure {
	a := t.attempt
	a.AwaitingChange = f.awaitingChange
	if f.awaitingChange || f.unsettled {
		a.ReleasedAt = nil
	} else if f.released {
		t.start(&a.ReleasedAt)
	}

	var failures []*v1alpha1.Failure
	if a.ReleasedAt == nil {
		t.stopAll()
	} else {
		// A superseded revision must not complete its soak, or its failure would not be final.
		t.runSoak(f.hold() && f.superseded == "", f.clusterSet)
		failures = append(failures, t.runGrace(f), t.runRules(f), t.runTimeout(f))
	}
	if f.superseded != "" {
		// It goes first: whatever else is wrong, a revision that was overtaken is nothing to act on.
		return &v1alpha1.Failure{Reason: v1alpha1.ReasonSuperseded, Message: f.superseded}
	}
	for _, failure := range failures {
		if failure != nil {
			return failure
		}
	}
	return nil
}

// fail records a failure, or a recovery if it is nil. A failure keeps its first wording while it lasts.
func (t *timers) fail(failure *v1alpha1.Failure) {
	a := t.attempt
	if failure == nil {
		a.Failure = nil
	} else if a.Failure == nil || a.Failure.Reason != failure.Reason {
		failure.At, failure.Message = metav1.NewMicroTime(t.now), clean(failure.Message, maxMessage)
		a.Failure = failure
	}
}

func (t *timers) runSoak(hold bool, clusterSet string) {
	a := t.attempt
	if !hold {
		t.stopSoak()
		return
	}
	if t.soaked() {
		return
	}
	if a.SoakClusters != clusterSet {
		a.HoldingSince, a.SoakClusters = nil, clusterSet
	}
	if t.elapsed(t.start(&a.HoldingSince), t.spec.Soak.Or(0)) {
		a.SoakClusters = ""
		t.start(&a.SoakedAt)
	}
}

// soaked says whether the checks hold and have done so for the whole soak.
func (t *timers) soaked() bool {
	return t.attempt.HoldingSince != nil && t.attempt.SoakClusters == ""
}

// unproved says whether the attempt has never completed its soak. Blame is worked out only then:
// no later failure causes a rollback, and one that lasts would pay for it in every verdict.
func (t *timers) unproved() bool { return t.attempt.SoakedAt == nil }

func (t *timers) runGrace(f *findings) *v1alpha1.Failure {
	a := t.attempt
	if f.failing == "" {
		a.FailingSince = nil
		return nil
	}
	if !t.elapsed(t.start(&a.FailingSince), t.spec.FailureGrace.Or(defaultFailureGrace)) {
		return nil
	}
	return &v1alpha1.Failure{Reason: v1alpha1.ReasonClusterFailed, Message: f.failing, Workload: t.unproved() && f.assessment.failuresBlameWorkload()}
}

func (t *timers) runRules(f *findings) (failure *v1alpha1.Failure) {
	before := t.attempt.Rules
	t.attempt.Rules = nil
	for _, rule := range f.trueRules {
		timer := v1alpha1.RuleTimer{Name: rule.name, Since: metav1.NewMicroTime(t.now)}
		if i := slices.IndexFunc(before, func(r v1alpha1.RuleTimer) bool { return r.Name == rule.name }); i >= 0 {
			timer = before[i]
		}
		t.attempt.Rules = append(t.attempt.Rules, timer)
		if !t.elapsed(timer.Since.Time, rule.patience) || failure != nil && failure.Workload {
			continue
		}
		if workload := t.unproved() && f.assessment.ruleBlamesWorkload(rule.test); failure == nil || workload {
			failure = &v1alpha1.Failure{Reason: v1alpha1.ReasonRuleFired, Message: rule.label() + " fired: " + rule.message, Workload: workload}
		}
	}
	return failure
}

func (t *timers) runTimeout(f *findings) *v1alpha1.Failure {
	a := t.attempt
	if t.spec.Timeout == nil || t.soaked() {
		a.TimeoutSince = nil
		return nil
	}
	if !t.elapsed(t.start(&a.TimeoutSince), t.spec.Timeout.Or(0)) {
		return nil
	}
	cause := f.blocker.Message
	if f.hold() {
		cause = "the checks held too late to complete the soak; change retry to try again"
	}
	return &v1alpha1.Failure{
		Reason:   v1alpha1.ReasonTimedOut,
		Message:  fmt.Sprintf("timed out after %s: %s", t.spec.Timeout, cause),
		Workload: t.unproved() && f.assessment.blockersBlameWorkload(),
	}
}

// restartAfterGap discards time that nobody watched. A timer that had ended before the gap stays ended.
func (t *timers) restartAfterGap() {
	a := t.attempt
	if a.WatchedAt == nil || t.now.Sub(a.WatchedAt.Time) <= maxWatchGap {
		return
	}
	wasRunning := func(since *metav1.MicroTime, length time.Duration) bool {
		return since != nil && since.Add(length).After(a.WatchedAt.Time)
	}
	if !t.soaked() {
		t.stopSoak()
	}
	if wasRunning(a.TimeoutSince, t.spec.Timeout.Or(0)) {
		a.TimeoutSince = nil
	}
	if wasRunning(a.FailingSince, t.spec.FailureGrace.Or(defaultFailureGrace)) {
		a.FailingSince = nil
	}
	for _, rule := range t.spec.FailWhen {
		a.Rules = slices.DeleteFunc(a.Rules, func(timer v1alpha1.RuleTimer) bool {
			return timer.Name == rule.Name && wasRunning(&timer.Since, rule.For.Or(0))
		})
	}
}

// stampWatched renews the stamp each minute, and when a failure is new, since restartAfterGap
// tells an ended timer by it. At other times it leaves the status unchanged.
func (t *timers) stampWatched() {
	a := t.attempt
	if !t.running {
		a.WatchedAt = nil
		return
	}
	newFailure := a.Failure != nil && a.Failure.At.Time.Equal(t.now)
	if a.WatchedAt != nil && (newFailure || t.now.Sub(a.WatchedAt.Time) >= watchInterval) {
		a.WatchedAt = nil
	}
	t.wakeAt(t.start(&a.WatchedAt).Add(watchInterval))
}

func (t *timers) stopSoak() {
	t.attempt.HoldingSince, t.attempt.SoakClusters = nil, ""
}

func (t *timers) stopAll() {
	t.stopSoak()
	t.attempt.TimeoutSince, t.attempt.FailingSince, t.attempt.Rules = nil, nil, nil
	t.running, t.next = false, time.Time{}
}

// start sets a timer to now unless it is set, and returns it.
func (t *timers) start(since **metav1.MicroTime) time.Time {
	if *since == nil {
		*since = new(metav1.NewMicroTime(t.now))
	}
	return (*since).Time
}

// elapsed says whether a timer has ended, and otherwise asks to be woken when it does.
func (t *timers) elapsed(since time.Time, length time.Duration) bool {
	end := since.Add(length)
	if length == 0 || !t.now.Before(end) {
		return true
	}
	t.running = true
	t.wakeAt(end)
	return false
}

// wakeAt rounds up, since an evaluation a nanosecond later than now would see the same now.
func (t *timers) wakeAt(at time.Time) {
	at = at.Add(time.Microsecond - 1).Truncate(time.Microsecond)
	if t.next.IsZero() || at.Before(t.next) {
		t.next = at
	}
}
