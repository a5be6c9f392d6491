package wait_test

import (
	"context"
	"fmt"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/gates/wait"
)

// Revision 7 has just been pushed, and the gate still says Passed.
func ExampleRead() {
	gate := &v1alpha1.RolloutGate{
		ObjectMeta: metav1.ObjectMeta{Generation: 1},
		Status: v1alpha1.RolloutGateStatus{
			ObservedGeneration: 1, Phase: v1alpha1.PhasePassed, PassedRevision: "6",
			Attempt: &v1alpha1.Attempt{Revision: "6"},
		},
	}
	fmt.Println(wait.Read(gate, wait.Target{Revision: "6"}).Outcome)
	verdict := wait.Read(gate, wait.Target{Revision: "7"})
	fmt.Println(verdict.Outcome, "as", verdict.Message)
	// Output:
	// Passed
	// Undecided as the gate is judging revision 6, not 7
}

func ExampleUntil() {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	c, err := client.NewWithWatch(ctrl.GetConfigOrDie(), client.Options{Scheme: scheme})
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 45*time.Minute)
	defer cancel()

	gate := client.ObjectKey{Namespace: "shop", Name: "web-canary"}
	verdict, err := wait.Until(ctx, c, gate, wait.Target{Revision: "7", UpdateRun: "web-r7"})
	switch {
	case err != nil:
		fmt.Println("no verdict:", err, verdict.Message)
	case verdict.Outcome == wait.Passed:
		fmt.Println("go ahead")
	default:
		fmt.Println("stop:", verdict.Reason, verdict.Message)
	}
}

func ExampleVerdictChanged() {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Scheme: scheme})
	if err != nil {
		log.Fatal(err)
	}
	err = ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.RolloutGate{}, builder.WithPredicates(wait.VerdictChanged())).
		Complete(reconcile.Func(func(_ context.Context, gate reconcile.Request) (reconcile.Result, error) {
			fmt.Println(gate, "may have a new verdict")
			return reconcile.Result{}, nil
		}))
	if err != nil {
		log.Fatal(err)
	}
}
