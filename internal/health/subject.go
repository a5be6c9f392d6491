package health

import (
	"cmp"

	"github.com/rolloutgate/rolloutgate/api/fleet"
)

// subject is an object while it is being judged.
type subject struct {
	Object
	reader
	spec spec
	// observed becomes Result.ObservedGeneration.
	observed int64
}

func (s *subject) field(path string) any { return s.lookup(map[string]any(s.Status), path) }

func (s *subject) count(path string) int64 { return s.integer(s.field(path), path) }

func (s *subject) text(path string) string { return as[string](&s.reader, s.field(path), path) }

// hasStatus is false for a status that holds only what Karmada copies from the object's metadata.
func (s *subject) hasStatus() bool {
	for key := range s.Status {
		if key != "generation" && key != "resourceTemplateGeneration" {
			return true
		}
	}
	return false
}

// observe records the generation that the status is about (0 for none), and
// reports whether the status may be read as that of the current spec.
func (s *subject) observe(generation int64) bool {
	if generation <= 0 && s.Partial && s.field("status.observedGeneration") == nil {
		s.observed = s.Generation
		return true
	}
	s.observed = max(generation, 0)
	return s.observed > 0 && s.observed >= s.Generation
}

// dated weakens a result unless the status behind it, which is about the given
// generation (0 if it does not say), is proved to be about the current spec.
func (s *subject) dated(result Result, generation int64) Result {
	// Another part of the status may know of a generation that is not reported otherwise.
	switch newest := max(s.Generation, s.observed); {
	case generation > 0 && generation < newest:
		return notObserved(newest)
	case generation > 0 && s.Generation > 0:
		return result
	case result.Health == fleet.HealthFailed:
		return progressing(result.Reason, result.Message+" (perhaps of an earlier generation)")
	case result.Health == fleet.HealthReady && !s.Partial:
		return unknown("UndatedStatus", "looks ready, but generations do not show that the status is current")
	}
	return result
}

// condition is the zero value where the object lacks it.
type condition struct {
	kind, status, reason, message string
	generation                    int64
}

func (s *subject) condition(kind string) condition {
	r := &s.reader
	for _, item := range as[[]any](r, s.Status["conditions"], "status.conditions") {
		fields := as[map[string]any](r, item, "status.conditions[]")
		if as[string](r, fields["type"], "status.conditions[].type") != kind {
			continue
		}
		return condition{
			kind:       kind,
			status:     as[string](r, fields["status"], "status.conditions[].status"),
			reason:     as[string](r, fields["reason"], "status.conditions[].reason"),
			message:    as[string](r, fields["message"], "status.conditions[].message"),
			generation: r.integer(fields["observedGeneration"], "status.conditions[].observedGeneration"),
		}
	}
	return condition{}
}

func (c condition) isTrue() bool { return c.status == "True" }

// explain returns the condition's reason and message, neither of them empty.
func (c condition) explain() (reason, message string) {
	return cmp.Or(c.reason, c.kind), cmp.Or(c.message, c.kind+" is "+c.status)
}
