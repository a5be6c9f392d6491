package cli

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// completionPatience is how long a shell may hang on a cluster that does not answer.
const completionPatience = 10 * time.Second

// Arguments gives Run's arguments for a process's. kubectl completes a plugin by running a program
// called kubectl_complete-rolloutgate, which may therefore be a link to this one.
func Arguments(process []string) []string {
	if strings.HasPrefix(filepath.Base(process[0]), "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, process[1:]...)
	}
	return process[1:]
}

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag is misspelt in this package.
	}
}

func choices(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

func (c *connection) completeGates(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 || c.connect(command) != nil {
		return startingWith(typed, nil)
	}
	return c.completeNames(command, gateResource, c.namespace, typed)
}

func (c *connection) completeNamespaces(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	if c.connect(command) != nil {
		return startingWith(typed, nil)
	}
	return c.completeNames(command, schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "", typed)
}

func (c *connection) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	// Completion has nowhere to report an error, and offers nothing instead.
	raw, _ := c.kubectl.ToRawKubeConfigLoader().RawConfig()
	return startingWith(typed, slices.Sorted(maps.Keys(raw.Contexts)))
}

func (c *connection) completeNames(command *cobra.Command, resource schema.GroupVersionResource, namespace, typed string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
	defer cancel()
	names, _ := c.names(ctx, resource, namespace)
	return startingWith(typed, names)
}

func startingWith(typed string, names []string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}
