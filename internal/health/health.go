// Package health says whether one workload object has finished rolling out,
// and trims objects to the little that is needed to say so.
//
// Ready needs positive evidence. Failed needs a status that is about the
// object's current generation, since it may roll a release back.
package health

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/rolloutgate/rolloutgate/api/fleet"
)

// Result is the health of one object.
type Result struct {
	Health fleet.Health
	// Reason is in CamelCase, or is the reason that the object's controller gave.
	Reason string
	// Message is one short line. It changes only when the object does.
	Message string
	// ObservedGeneration is the newest generation that the status is about, or 0 if there is none yet.
	// It equals the object's generation for kinds that report none.
	ObservedGeneration int64
}

type groupKind struct{ group, kind string }

func groupKindOf(apiVersion, kind string) groupKind {
	group, _, named := strings.Cut(apiVersion, "/")
	if !named {
		group = ""
	}
	return groupKind{group, kind}
}

type rule struct {
	layout specLayout
	judge  func(*subject) Result
}

var rules = map[groupKind]rule{
	{"apps", "Deployment"}:            {deploymentLayout, judgeReplicas},
	{"apps", "StatefulSet"}:           {statefulSetLayout, judgeReplicas},
	{"apps", "DaemonSet"}:             {daemonSetLayout, judgeDaemonSet},
	{"apps.kruise.io", "CloneSet"}:    {cloneSetLayout, judgeReplicas},
	{"apps.kruise.io", "StatefulSet"}: {statefulSetLayout, judgeReplicas},
	{"apps.kruise.io", "DaemonSet"}:   {daemonSetLayout, judgeDaemonSet},

	{"helm.toolkit.fluxcd.io", "HelmRelease"}:        {suspendLayout, judgeFlux},
	{"kustomize.toolkit.fluxcd.io", "Kustomization"}: {suspendLayout, judgeFlux},
	{"source.toolkit.fluxcd.io", "GitRepository"}:    {suspendLayout, judgeFlux},
	{"source.toolkit.fluxcd.io", "Bucket"}:           {suspendLayout, judgeFlux},
	{"source.toolkit.fluxcd.io", "HelmChart"}:        {suspendLayout, judgeFlux},
	{"source.toolkit.fluxcd.io", "HelmRepository"}:   {helmRepositoryLayout, judgeFlux},
	{"source.toolkit.fluxcd.io", "OCIRepository"}:    {suspendLayout, judgeFlux},

	{"batch", "Job"}:           {suspendLayout, judgeJob},
	{"flagger.app", "Canary"}:  {suspendLayout, judgeCanary},
	{"argoproj.io", "Rollout"}: {rolloutLayout, judgeRollout},
}

// HasRule reports whether the kind, in any API version, has a rollout rule of its own.
// Such a kind is not Ready without a status. It is false for plain data such as a ConfigMap.
func HasRule(apiVersion, kind string) bool {
	_, ok := rules[groupKindOf(apiVersion, kind)]
	return ok
}

// Judge returns the health of an object, which it takes to exist. It reads no clock and changes nothing.
func Judge(o Object) Result {
	if o.Manifest == nil {
		return unknown("NoManifest", "the object's manifest is not known")
	}
	s := &subject{Object: o, spec: o.Manifest.spec, observed: o.Generation}
	s.unreadable = o.Manifest.unreadable
	judge := judgeOther
	if rule, ok := rules[o.Manifest.groupKind()]; ok {
		judge = rule.judge
	}
	result := judge(s)
	switch {
	case s.unreadable != "":
		result = unknown("UnreadableField", s.unreadable+" has an unexpected type")
	case o.Manifest.Deleting:
		result = progressing("Deleting", "being deleted")
	}
	result.Reason, result.Message = OneLine(result.Reason, maxReason), OneLine(result.Message, maxMessage)
	result.ObservedGeneration = s.observed
	return result
}

func ready(reason, message string) Result {
	return Result{Health: fleet.HealthReady, Reason: reason, Message: message}
}

func progressing(reason, message string) Result {
	return Result{Health: fleet.HealthProgressing, Reason: reason, Message: message}
}

func failed(reason, message string) Result {
	return Result{Health: fleet.HealthFailed, Reason: reason, Message: message}
}

func unknown(reason, message string) Result {
	return Result{Health: fleet.HealthUnknown, Reason: reason, Message: message}
}

func noStatus() Result { return progressing("NoStatus", "no status reported") }

func suspended() Result { return progressing("Suspended", "suspended by spec.suspend") }

func notObserved(generation int64) Result {
	if generation == 0 {
		return progressing("NotObserved", "not yet observed by its controller")
	}
	return progressing("NotObserved", fmt.Sprintf("generation %d not yet observed by its controller", generation))
}

// Limits, in characters, on text that other controllers wrote.
const (
	maxReason  = 64
	maxMessage = 256
)

// OneLine makes foreign text fit for a terminal and a status.
func OneLine(text string, limit int) string {
	count := 0
	for i := range text {
		if count++; count > limit {
			text = text[:i] + "..."
			break
		}
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
