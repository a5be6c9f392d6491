package source

import (
	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/gates"
)

// Confine makes a gate Invalid if its source is cluster-scoped, and reveals nothing of that source.
func Confine(inner Source) Source { return confined{inner} }

type confined struct{ Source }

func (c confined) Plan(r *Reader) Plan {
	if plan := c.Source.Plan(r); !plan.ClusterScoped {
		return plan
	}
	return Plan{Observation: gates.Observation{Problem: gates.Problem{
		Reason: v1alpha1.ReasonInvalidSpec,
		Message: "spec.source: gates in this namespace may not judge a cluster-scoped source; " +
			"name a namespaced one, or ask the operator to add the namespace to --cluster-source-namespaces",
	}}}
}
