// Command controller is a small update controller built on package wait.
//
// It promotes a canary Deployment that Karmada propagates: once the RolloutGate of the same name has passed
// the canary as it is now, its images are copied to the Deployment that its example.com/promote-to
// annotation names. Run it against the API server that holds the Deployments and the gates:
//
//	go run ./examples/controller --kubeconfig karmada.kubeconfig
package main

import (
	"context"
	"errors"
	"flag"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/gates/wait"
)

func main() {
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, config *rest.Config) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(appsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(mgr).
		For(&appsv1.Deployment{}).
		// A gate has its canary's name, so its key is the canary's too.
		Watches(&v1alpha1.RolloutGate{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(wait.VerdictChanged())).
		Complete(&promoter{client: mgr.GetClient(), uncached: mgr.GetAPIReader()})
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
