package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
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

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
