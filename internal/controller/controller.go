// Package controller keeps each RolloutGate's status current: watches in, status out.
// It knows no platform, and it writes nothing but gates' status and Events.
package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/internal/source"
)

// Options are what the controller needs from its surroundings.
type Options struct {
	// Store holds the fleet, and Feeds keep it supplied with what gates need.
	Store *source.Store
	Feeds []source.Feed
	// SourceFor returns the Source that reads a gate's fleet.
	SourceFor func(*v1alpha1.RolloutGate) source.Source
	Clock     clock.WithDelayedExecution
	// Workers is how many gates are judged at once.
	Workers int
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

type reconciler struct {
	Options
	client   client.Client
	uncached client.Reader
	events   events.EventRecorder
	// queue is set before the first Reconcile.
	queue queue

	mu    sync.Mutex
	gates map[types.NamespacedName]*tracked
}

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, options Options) error {
	r := &reconciler{
		Options:  options,
		client:   mgr.GetClient(),
		uncached: mgr.GetAPIReader(),
		events:   mgr.GetEventRecorder("rolloutgate"),
		gates:    map[types.NamespacedName]*tracked{},
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.RolloutGate{}).
		WatchesRawSource(ctrlsource.Func(func(_ context.Context, q queue) error {
			r.queue = q
			return nil
		})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: options.Workers,
			// The default backs off for up to 16 minutes, and a verdict may be waiting to be written.
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*time.Second),
		}).
		Complete(r)
}

// Reconcile judges one gate. Changes to its fleet and the ends of its timers queue it again; nothing polls.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cached := &v1alpha1.RolloutGate{}
	if err := r.client.Get(ctx, request.NamespacedName, cached, client.UnsafeDisableDeepCopy); err != nil {
		if apierrors.IsNotFound(err) {
			r.forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	t := r.track(request, cached)

	began := time.Now()
	verdict, err := t.evaluate(r.Clock.Now())
	if errors.Is(err, source.ErrNotSynced) {
		// The Store queues the gate once it is.
		return reconcile.Result{}, nil
	}
	evaluationSeconds.Observe(time.Since(began).Seconds())

	t.wakeAt(r.Clock, verdict.Next)
	err = r.publish(ctx, t, verdict.Status)
	t.reportMetrics()
	return reconcile.Result{}, err
}

// track returns a gate's state, compiled for its newest known generation.
func (r *reconciler) track(request reconcile.Request, cached *v1alpha1.RolloutGate) *tracked {
	r.mu.Lock()
	t := r.gates[request.NamespacedName]
	if t == nil {
		t = &tracked{wake: func() { r.queue.Add(request) }}
		r.gates[request.NamespacedName] = t
	}
	r.mu.Unlock()

	t.learnCached(cached)
	if t.evaluator == nil {
		t.evaluator = source.NewEvaluator(r.Store, r.SourceFor(t.gate), t.gate, t.wake)
		for _, feed := range r.Feeds {
			if kinds := t.evaluator.Kinds(); len(kinds) > 0 {
				feed.Need(t.gate, kinds)
			} else {
				feed.Release(request.NamespacedName)
			}
		}
	}
	return t
}

func (r *reconciler) forget(name types.NamespacedName) {
	r.mu.Lock()
	t := r.gates[name]
	delete(r.gates, name)
	r.mu.Unlock()
	if t == nil {
		return
	}
	t.close()
	for _, feed := range r.Feeds {
		feed.Release(name)
	}
}
