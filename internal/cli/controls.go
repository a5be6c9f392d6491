package cli

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/cli/terminal"
)

// fieldManager must not begin with "kubectl": Flux takes over, and undoes, the fields of such managers.
const fieldManager = "rolloutgate"

// deliveryTools names the tools that put back the fields that they own, by their field managers.
var deliveryTools = map[string]string{
	"kustomize-controller": "Flux", "helm-controller": "Flux",
	"argocd-controller": "Argo CD", "argocd-application-controller": "Argo CD",
	"helm": "Helm",
}

func newRetryCommand() *cobra.Command {
	return newControl("retry", "Start a new attempt, with fresh timers",
		`Sets spec.retry to the present time. That clears a failure, ends an override, withdraws a pass and restarts the timers.
It does not start or restart a rollout.`,
		func(c *connection, command *cobra.Command, gate *v1alpha1.RolloutGate) (string, error) {
			token := time.Now().UTC().Format(time.RFC3339Nano)
			return "starts a new attempt", c.setField(command, gate, "retry", operation{Op: "add", Value: token})
		})
}

func newSuspendCommand() *cobra.Command {
	return newControl("suspend", "Keep a gate from passing and from acting",
		`Sets spec.suspend. The gate is still judged and can fail, but it takes no action, and passes only by an override.`,
		func(c *connection, command *cobra.Command, gate *v1alpha1.RolloutGate) (string, error) {
			if gate.Spec.Suspend {
				return "is already suspended", nil
			}
			return "is suspended", c.setField(command, gate, "suspend", operation{Op: "add", Value: true})
		})
}

func newResumeCommand() *cobra.Command {
	return newControl("resume", "Undo suspend",
		`Removes spec.suspend. The attempt and its timers go on as they were, so the gate may pass, or act, at once.`,
		func(c *connection, command *cobra.Command, gate *v1alpha1.RolloutGate) (string, error) {
			if !gate.Spec.Suspend {
				return "is not suspended", nil
			}
			return "is resumed", c.setField(command, gate, "suspend", operation{Op: "remove"})
		})
}

// control changes a gate, and says what has become of it.
type control func(*connection, *cobra.Command, *v1alpha1.RolloutGate) (outcome string, err error)

func newControl(verb, short, long string, change control) *cobra.Command {
	var c connection
	command := &cobra.Command{
		Use: verb + " NAME", Short: short, Long: long, Args: oneGate,
		RunE: func(command *cobra.Command, args []string) error {
			gate, err := c.getGate(command, args[0])
			if err != nil {
				return err
			}
			outcome, err := change(&c, command, gate)
			if err == nil {
				terminal.NewPrinter(command.OutOrStdout()).Linef("gate %s %s", keyOf(gate), outcome)
			}
			return err
		},
	}
	c.addTo(command)
	return command
}

// operation is a step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// setField changes one field of the spec, if the gate is still the object that was read and the tests hold.
// A resourceVersion would not serve: it changes with every report of progress.
func (c *connection) setField(command *cobra.Command, gate *v1alpha1.RolloutGate, field string, change operation, tests ...operation) error {
	change.Path = "/spec/" + field
	patch, err := json.Marshal(append(tests, operation{"test", "/metadata/uid", gate.UID}, change))
	if err != nil {
		return err
	}
	_, err = c.client.Resource(gateResource).Namespace(gate.Namespace).
		Patch(command.Context(), gate.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return fmt.Errorf("changing spec.%s of gate %s: %w", field, keyOf(gate), err)
	}
	for _, entry := range gate.ManagedFields {
		if tool := deliveryTools[entry.Manager]; tool != "" && owns(&entry, field) {
			warn(command, "%s also sets spec.%s (as %s), and may put it back; change it where %[1]s takes it from, or remove it there", tool, field, entry.Manager)
		}
	}
	return nil
}

func owns(entry *metav1.ManagedFieldsEntry, field string) bool {
	var owned struct {
		Spec map[string]json.RawMessage `json:"f:spec"`
	}
	encoded, err := json.Marshal(entry.FieldsV1)
	return err == nil && json.Unmarshal(encoded, &owned) == nil && owned.Spec["f:"+field] != nil
}
