package terminal

import (
	"github.com/rolloutgate/rolloutgate/api/fleet"
	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

// PhaseStyle gives the colour of a gate's phase.
func PhaseStyle(phase v1alpha1.Phase) Style {
	switch phase {
	case v1alpha1.PhasePassed:
		return Green
	case v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid:
		return Red
	}
	return Yellow
}

// ClusterPhaseStyle gives the colour of a cluster's phase.
func ClusterPhaseStyle(phase fleet.Phase) Style {
	switch phase {
	case fleet.PhaseReady:
		return Green
	case fleet.PhaseApplyFailed, fleet.PhaseDegraded, fleet.PhaseUnreachable:
		return Red
	}
	return Yellow
}
