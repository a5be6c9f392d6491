// Command kubectl-rolloutgate is the kubectl plugin for RolloutGates.
package main

import (
	"context"
	"os"

	"github.com/rolloutgate/rolloutgate/internal/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), cli.Arguments(os.Args), cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
