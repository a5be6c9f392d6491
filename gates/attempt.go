package gates

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

const (
	defaultFailureGrace = time.Minute
	maxRevision         = 256
	maxRollbackTargets  = 10
)

// attemptFor continues a copy of the previous attempt if the observation belongs to it, and else starts one.
func (j *Judge) attemptFor(previous *v1alpha1.Attempt, observed *Observation, now time.Time) *v1alpha1.Attempt {
	id := j.attemptID(observed.SourceUID, observed.Run.UID, observed.Run.Name, observed.Revision)
	if previous != nil {
		// Failing to see the source must not end an attempt: that would forget a final failure.
		sameRules := observed.Problem.blind() &&
			previous.ID == j.attemptID(previous.SourceUID, previous.UpdateRunUID, previous.UpdateRun, previous.Revision)
		if sameRules || previous.ID == id {
			return previous.DeepCopy()
		}
	}
	targets := observed.Run.RollbackTargets
	return &v1alpha1.Attempt{
		ID:              id,
		Revision:        clean(observed.Revision, maxRevision),
		SourceUID:       observed.SourceUID,
		UpdateRun:       observed.Run.Name,
		UpdateRunUID:    observed.Run.UID,
		RunUnfinished:   observed.Run.Unfinished,
		RollbackTargets: slices.Clone(targets[:min(len(targets), maxRollbackTargets)]),
		StartedAt:       metav1.NewMicroTime(now),
	}
}

func (j *Judge) attemptID(sourceUID, runUID, run, revision string) string {
	return digest(j.rules.hash, sourceUID, runUID, run, revision)[:8]
}

// hashRules hashes the part of a spec whose change starts a new attempt.
//
// Stored attempts depend on this hash, so it must stay the same across releases. That is why it leaves
// out every default: a field that a later release adds, or defaults, must be absent here unless it is set.
func hashRules(spec *v1alpha1.RolloutGateSpec) string {
	rules := spec.DeepCopy()
	rules.Suspend, rules.Override, rules.Windows = false, nil, nil
	rules.Actions = nil

	dropDefault(&rules.FailureGrace, defaultFailureGrace)
	dropDefault(&rules.Soak, 0)
	for i := range rules.FailWhen {
		dropDefault(&rules.FailWhen[i].For, 0)
	}
	for i := range rules.Metrics {
		dropDefault(&rules.Metrics[i].Interval, v1alpha1.DefaultMetricInterval)
		if rules.Metrics[i].ClusterLabel == v1alpha1.DefaultClusterLabel {
			rules.Metrics[i].ClusterLabel = ""
		}
	}
	rules.Source = rules.Source.WithoutDefaults()
	if c := rules.Clusters; c != nil {
		if c.MinCount == 1 {
			c.MinCount = 0
		}
		if c.MaxUnready != nil && c.MaxUnready.String() == "0" {
			c.MaxUnready = nil
		}
		slices.Sort(c.Names)
		if reflect.ValueOf(*c).IsZero() {
			rules.Clusters = nil
		}
	}
	slices.Sort(rules.SkipChecks)

	// A round trip through a map sorts the keys, so the order of Go's fields does not matter.
	// Neither step can fail on these types.
	var sorted map[string]any
	encoded, _ := json.Marshal(rules)
	_ = json.Unmarshal(encoded, &sorted)
	encoded, _ = json.Marshal(sorted)
	return digest(string(encoded))
}

func dropDefault(d **v1alpha1.Duration, value time.Duration) {
	if (*d).Or(value) == value {
		*d = nil
	}
}

// digest hashes a list of strings unambiguously.
func digest(parts ...string) string {
	var encoded []byte
	for _, part := range parts {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}
