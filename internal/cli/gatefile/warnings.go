package gatefile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/cli/input"
)

// hubBlindness is how long a KubeFleet hub may go on calling a crashed workload available.
const hubBlindness = 15 * time.Minute

// skipRisks says what a gate can pass without a standard check. Skipping verified is often right, so it is absent.
var skipRisks = map[v1alpha1.StandardCheck]string{
	v1alpha1.CheckSameRevision: "while clusters still run an older revision",
	v1alpha1.CheckReachable:    "on the last status of a dead cluster; to tolerate outages, use clusters.optional or clusters.maxUnready",
	v1alpha1.CheckObserved:     "on a status from before the change",
	v1alpha1.CheckNoFailures:   "while clusters report failures",
	v1alpha1.CheckHealthy:      "while the workload is down",
}

type warnFunc func(path, format string, args ...any)

// Warnings lists what is legal but unwise.
func (g *Gate) Warnings() (problems input.Problems) {
	warn := func(path, format string, args ...any) {
		problem := g.From.Quote(g.From.Position(path), path+": "+fmt.Sprintf(format, args...))
		problem.Warning = true
		problems = append(problems, problem)
	}
	var written map[string]any
	if json.Unmarshal(g.From.JSON, &written) == nil {
		warnOfNulls("spec", written["spec"], warn)
	}
	warnOfChecks(&g.Spec, warn)
	warnOfSelection(g.Spec.Clusters, warn)
	warnOfKubeFleet(&g.Spec, warn)
	problems.Sort()
	return problems
}

// warnOfNulls catches a template variable that came out empty: `revision:` makes a gate that follows any revision.
func warnOfNulls(path string, value any, warn warnFunc) {
	switch value := value.(type) {
	case nil:
		warn(path, "it has no value, so the API server drops it; give it one, or remove it")
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			warnOfNulls(path+"."+key, value[key], warn)
		}
	case []any:
		for i, item := range value {
			warnOfNulls(fmt.Sprintf("%s[%d]", path, i), item, warn)
		}
	}
}

func warnOfChecks(spec *v1alpha1.RolloutGateSpec, warn warnFunc) {
	for i, check := range spec.SkipChecks {
		if risk, risky := skipRisks[check]; risky {
			warn(fmt.Sprintf("spec.skipChecks[%d]", i), "without %s the gate can pass %s", check, risk)
		}
	}
	if spec.Timeout == nil {
		return
	}
	for i, rule := range spec.FailWhen {
		if rule.For.Or(0) > spec.Timeout.Or(0) {
			warn(fmt.Sprintf("spec.failWhen[%d].for", i), "the timeout of %s ends first, so this rule never fires; shorten it", spec.Timeout)
		}
	}
}

func warnOfSelection(clusters *v1alpha1.ClusterSelection, warn warnFunc) {
	if clusters == nil {
		return
	}
	if limit := clusters.MaxUnready; limit != nil {
		named := len(clusters.Names)
		if limit.StrVal == "100%" || limit.Type == intstr.Int && named > 1 && limit.IntValue() >= named {
			warn("spec.clusters.maxUnready", "one ready cluster passes the gate, and no number of failed ones fails it; lower it")
		}
	}
	if optional := clusters.Optional; optional != nil && len(optional.MatchLabels)+len(optional.MatchExpressions) == 0 {
		warn("spec.clusters.optional", "an empty selector makes every cluster optional, so no outage blocks the gate; name a label")
	}
}

func warnOfKubeFleet(spec *v1alpha1.RolloutGateSpec, warn warnFunc) {
	if spec.Source == nil || spec.Source.KubeFleet == nil {
		return
	}
	if soak := spec.Soak.Or(0); soak > 0 && soak < hubBlindness && spec.Members == nil {
		warn("spec.soak", "a KubeFleet hub can take %s to see that an available workload has crashed, so a soak of %s may miss it; "+
			"soak for longer, or read the clusters themselves with spec.members", v1alpha1.Duration(hubBlindness), spec.Soak)
	}
	if strings.Trim(spec.Revision, "0123456789") != "" {
		warn("spec.revision", `a KubeFleet revision is a resource index such as "7", so this one never arrives; to name an image or a commit, use spec.expect`)
	}
}
