package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/gates/wait"
	"github.com/rolloutgate/rolloutgate/internal/cli/gatefile"
	"github.com/rolloutgate/rolloutgate/internal/cli/live"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

type waitOptions struct {
	connection
	from                fileFlags
	revision            string
	images, annotations []string
	timeout             time.Duration
	allowMissing        bool
}

func newWaitCommand() *cobra.Command {
	var options waitOptions
	command := &cobra.Command{
		Use:   "wait (NAME | -f FILE)",
		Short: "Wait for a gate's verdict on one revision",
		Long: `Reads the gate's source to find the revision, and accepts a verdict on no other, so an old pass
never counts. Name the change with --image, --annotation or --revision. Without them it is the
source's present target, which may lag some seconds behind a push.

With -f the gates in the files are judged here, with read access alone. Nothing need be installed,
and no action is taken.

Exits 0 on a pass, 1 on failure or when superseded, 2 on an invalid gate, and 3 when time runs out.`,
		Example: `  kubectl rolloutgate wait web-canary --image app:v7 --timeout 1h
  kubectl rolloutgate wait -f gate.yaml`,
		Args: func(command *cobra.Command, args []string) error {
			if len(options.from.paths) > 0 && len(args) == 0 {
				return nil
			}
			return oneGate(command, args)
		},
		RunE: options.run,
	}
	options.addTo(command)
	options.addSourceFlags(command)
	flags := command.Flags()
	flags.StringArrayVarP(&options.from.paths, "filename", "f", nil, "judge the gates in this `file` or folder, or - for standard input; NAME picks one; may repeat")
	flags.StringVar(&options.revision, "revision", "", "wait for this `revision`")
	flags.StringArrayVar(&options.images, "image", nil, "wait for the revision that carries this `image`; may repeat")
	flags.StringArrayVar(&options.annotations, "annotation", nil, "wait for the revision that carries this `KEY=VALUE`; may repeat")
	flags.DurationVar(&options.timeout, "timeout", 0, "give up after this `duration` (default: never)")
	flags.BoolVar(&options.allowMissing, "allow-missing", false, "wait for a gate that does not exist yet")
	return command
}

func (o *waitOptions) change() (live.Change, error) {
	change := live.Change{Revision: o.revision}
	if len(o.revision) > 256 {
		return change, usageErrorf("--revision is longer than the limit of 256 characters")
	}
	if len(o.images)+len(o.annotations) > 0 {
		change.Expect = &v1alpha1.Expectation{Images: o.images, Annotations: map[string]v1alpha1.Text{}}
	}
	for _, annotation := range o.annotations {
		key, value, _ := strings.Cut(annotation, "=")
		if key == "" || value == "" {
			return change, usageErrorf("--annotation %q is not KEY=VALUE, with neither empty", annotation)
		}
		if _, repeated := change.Expect.Annotations[key]; repeated {
			return change, usageErrorf("--annotation names %s twice", key)
		}
		change.Expect.Annotations[key] = v1alpha1.Text(value)
	}
	return change, nil
}

func (o *waitOptions) run(command *cobra.Command, args []string) error {
	change, err := o.change()
	if err != nil {
		return err
	}
	if o.timeout < 0 {
		return usageErrorf("--timeout must not be negative")
	}
	var local []*v1alpha1.RolloutGate
	if len(o.from.paths) > 0 {
		if local, err = o.readGates(command, args); err != nil {
			return err
		}
	}
	ctx, stop := interruptible(command, o.timeout)
	defer stop()
	command.SetContext(ctx)
	if local == nil {
		_, err := o.getGate(command, args[0])
		if ctx.Err() != nil {
			return exitError{ExitUndecided, fmt.Errorf("%s before the gate was read", o.ending(ctx))}
		} else if err != nil && (!o.allowMissing || !errors.As(err, &missingGate{})) {
			return err
		}
	}

	fleet, err := o.open(ctx, o.commonNamespace(local))
	if err != nil {
		return err
	}
	var all []*awaited
	for _, gate := range local {
		all = append(all, &awaited{key: keyOf(gate), from: fleet.Judge(gate), release: fleet.Follow(change)})
	}
	if local == nil {
		name := gateName(args[0])
		all = append(all, &awaited{key: o.namespace + "/" + name, from: fleet.Watch(o.namespace, name), release: fleet.Follow(change)})
	}
	return o.await(ctx, fleet, all, newProgress(command.OutOrStdout()))
}

// readGates connects, and gives the gates of -f.
func (o *waitOptions) readGates(command *cobra.Command, args []string) (all []*v1alpha1.RolloutGate, err error) {
	if err := o.connect(command); err != nil {
		return nil, err
	}
	o.from.namespace = o.namespace
	read, err := o.from.read(command)
	if err != nil {
		return nil, err
	}
	if len(args) > 0 {
		read.gates = slices.DeleteFunc(read.gates, func(gate *gatefile.Gate) bool { return gate.Name != gateName(args[0]) })
	}
	distinct, conflicts := namesakes(read.gates)
	problems := slices.Concat(read.problems, conflicts)
	for _, gate := range distinct {
		all, problems = append(all, gate.RolloutGate), append(problems, gate.Faults()...)
		if gate.Spec.Actions != nil {
			warn(command, "gate %s has actions, which wait -f does not take", gate.Key())
		}
	}
	if problems.Refuses() {
		return nil, problems
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("the files hold no gate named %s", args[0])
	}
	return all, nil
}

// commonNamespace gives the namespace of all gates, or "" if they have several.
func (o *waitOptions) commonNamespace(local []*v1alpha1.RolloutGate) string {
	if len(local) == 0 {
		return o.namespace
	}
	if slices.ContainsFunc(local, func(gate *v1alpha1.RolloutGate) bool { return gate.Namespace != local[0].Namespace }) {
		return ""
	}
	return local[0].Namespace
}

// await ends when every gate has passed, or one will not.
func (o *waitOptions) await(ctx context.Context, fleet *live.Fleet, all []*awaited, progress *progress) error {
	for {
		now := time.Now()
		wake := progress.nextFrame(now)
		var phases []v1alpha1.Phase
		for _, a := range all {
			next, err := a.update(now)
			if err != nil {
				progress.clear()
				return unreadable(err, o.otherWay())
			}
			// An Outcome has the name of its phase.
			wake, phases = source.Earliest(wake, next), append(phases, v1alpha1.Phase(a.verdict.Outcome))
		}
		if code := exitCodeFor(phases...); code != ExitUndecided {
			progress.finish(all, now)
			return exitWith(code)
		}
		progress.show(all, now)
		if !fleet.Sleep(wake) {
			progress.finish(all, time.Now())
			first := all[slices.IndexFunc(all, func(a *awaited) bool { return a.verdict.Outcome != wait.Passed })]
			return exitError{ExitUndecided, fmt.Errorf("%s with gate %s undecided: %s", o.ending(ctx), first.key, first.verdict.Message)}
		}
	}
}

func (o *waitOptions) otherWay() string {
	if len(o.from.paths) > 0 {
		return ""
	}
	return " Without that access an old pass cannot be told from a new one: set spec.expect or spec.revision on a gate of your own, " +
		"and use 'kubectl wait --for=condition=Decided'."
}

func (o *waitOptions) ending(ctx context.Context) string {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "timed out after " + v1alpha1.Duration(o.timeout).String()
	}
	return "interrupted"
}

// awaited is one gate of a wait.
type awaited struct {
	key     string
	from    live.Gate
	release *live.Release

	verdict wait.Verdict
	// gate is nil unless the verdict is its status's.
	gate *v1alpha1.RolloutGate
	// syncing means that there is no news.
	syncing bool
}

// update reads the verdict again, and says when that may change by time alone. A pass is kept.
func (a *awaited) update(now time.Time) (next time.Time, err error) {
	if a.verdict.Outcome == wait.Passed {
		return next, nil
	}
	a.gate, a.verdict = nil, wait.Verdict{Outcome: wait.Undecided, Reason: wait.ReasonNotJudged, Message: "the gate does not exist"}
	gate, next, err := a.from.Get(now)
	verdict := a.verdict
	if gate != nil && err == nil {
		verdict, err = a.release.Verdict(gate, now)
	}
	_, broken := errors.AsType[*live.BrokenError](err)
	switch a.syncing = live.Syncing(err); {
	case a.syncing:
		a.verdict.Message = "the gate and its source are being read"
	case broken:
		a.verdict.Message = err.Error()
	case err != nil:
		return next, err
	default:
		if a.verdict = verdict; gate != nil {
			if reason, message := reasonOf(&gate.Status); reason == verdict.Reason && message == verdict.Message {
				a.gate = gate
			}
		}
	}
	return next, nil
}
