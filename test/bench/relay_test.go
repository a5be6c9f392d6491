package bench_test

import (
	"context"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
)

const (
	// relayVariable holds a kubeconfig's path, and turns this test binary into the relay.
	relayVariable = "ROLLOUTGATE_BENCH_RELAY"
	// relayedLabel marks the one binding of each placement that the relay copies.
	relayedLabel = "relayed"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// runRelay is the least that any controller could do: when a marked binding's Available condition
// changes, it writes a phase and one condition to the gate of the same placement. It judges nothing.
func runRelay(kubeconfig string) error {
	ctrl.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}

	var available sync.Map
	relay := func(binding client.Object, q queue) {
		if binding.GetLabels()[relayedLabel] == "" {
			return
		}
		placement := binding.GetLabels()["kubernetes-fleet.io/parent-CRP"]
		conditions, _, _ := unstructured.NestedFieldNoCopy(binding.(*unstructured.Unstructured).Object, "status", "conditions")
		available.Store(placement, slices.ContainsFunc(conditions.([]any), func(c any) bool {
			return c.(map[string]any)["type"] == "Available" && c.(map[string]any)["status"] == "True"
		}))
		q.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "default", Name: placement}})
	}
	// A map function would also be given the old object, and the worker could act on that and never be woken for the new.
	onChange := handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { relay(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { relay(e.ObjectNew, q) },
	}
	// written holds each gate as the one worker last stored it. The cache may lag, and a change would then look like none.
	written := map[string]*v1alpha1.RolloutGate{}
	write := func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		gate := written[request.Name]
		if gate == nil {
			gate = &v1alpha1.RolloutGate{}
			if err := mgr.GetClient().Get(ctx, request.NamespacedName, gate); err != nil {
				return reconcile.Result{}, err
			}
		}
		phase, status := v1alpha1.PhaseWaiting, metav1.ConditionFalse
		if ready, _ := available.Load(request.Name); ready == true {
			phase, status = v1alpha1.PhasePassed, metav1.ConditionTrue
		}
		if gate.Status.Phase == phase && gate.Status.Attempt == nil {
			return reconcile.Result{}, nil
		}
		gate.Status = v1alpha1.RolloutGateStatus{ObservedGeneration: gate.Generation, Phase: phase}
		meta.SetStatusCondition(&gate.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionPassed, Status: status, Reason: "Relayed"})
		if err := mgr.GetClient().Status().Update(ctx, gate); err != nil {
			delete(written, request.Name)
			return reconcile.Result{}, err
		}
		written[request.Name] = gate
		return reconcile.Result{}, nil
	}
	bindings := &unstructured.Unstructured{}
	bindings.SetGroupVersionKind(rename(kindBinding, "any", "any").decode().GroupVersionKind())
	err = ctrl.NewControllerManagedBy(mgr).Named("relay").Watches(bindings, onChange).Complete(reconcile.Func(write))
	if err != nil {
		return err
	}
	return mgr.Start(context.Background())
}
