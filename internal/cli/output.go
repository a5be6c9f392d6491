package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rolloutgate/rolloutgate/api/fleet"
	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/cli/terminal"
)

// outputFlag is -o.
type outputFlag struct{ json bool }

func (o *outputFlag) addTo(command *cobra.Command) {
	command.Flags().VarP(o, "output", "o", "text or json")
}

func (o *outputFlag) Type() string { return "format" }

func (o *outputFlag) String() string {
	if o.json {
		return "json"
	}
	return "text"
}

func (o *outputFlag) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	o.json = value == "json"
	return nil
}

func phaseStyle(phase v1alpha1.Phase) terminal.Style {
	switch phase {
	case v1alpha1.PhasePassed:
		return terminal.Green
	case v1alpha1.PhaseFailed, v1alpha1.PhaseInvalid:
		return terminal.Red
	}
	return terminal.Yellow
}

func clusterPhaseStyle(phase fleet.Phase) terminal.Style {
	switch phase {
	case fleet.PhaseReady:
		return terminal.Green
	case fleet.PhaseApplyFailed, fleet.PhaseDegraded, fleet.PhaseUnreachable:
		return terminal.Red
	}
	return terminal.Yellow
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
