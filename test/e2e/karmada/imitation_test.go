package karmada_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

var members = []string{"member1", "member2", "member3"}

// imitation does for the Deployment shop/web what Karmada does in the recording c-staged-rollout-rollback:
// every Work gets each new manifest, and a member takes it unless the policy suspends that member.
// An image that ends in "broken" runs into its progress deadline, reflected as by the example customization.
type imitation struct {
	client client.Client
	// running gives each member's template.
	running map[string]*appsv1.Deployment

	mu sync.Mutex
	// ran lists the images that each member has run, in order.
	ran map[string][]string
}

func (k *imitation) run(ctx context.Context) error {
	k.running = map[string]*appsv1.Deployment{}
	for {
		if err := k.step(ctx); ctx.Err() == nil && err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (k *imitation) history(member string) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.ran[member])
}

func imageOf(d *appsv1.Deployment) string { return d.Spec.Template.Spec.Containers[0].Image }

func (k *imitation) step(ctx context.Context) error {
	key := client.ObjectKey{Namespace: "shop", Name: "web"}
	template, policy := &appsv1.Deployment{}, &unstructured.Unstructured{}
	policy.SetAPIVersion("policy.karmada.io/v1alpha1")
	policy.SetKind("PropagationPolicy")
	// Reading the policy first lets an edit of the template overtake it, as it can in Karmada.
	if err := k.client.Get(ctx, key, policy); err != nil {
		return err
	}
	if err := k.client.Get(ctx, key, template); err != nil {
		return err
	}
	held, _, _ := unstructured.NestedStringSlice(policy.Object, "spec", "suspension", "dispatchingOnClusters", "clusterNames")
	for _, member := range members {
		suspended := slices.Contains(held, member)
		if !suspended {
			k.running[member] = template
			k.mu.Lock()
			k.ran[member] = slices.Compact(append(k.ran[member], imageOf(template)))
			k.mu.Unlock()
		}
		if err := apply(ctx, k.client, work(member, template, k.running[member], suspended)); err != nil {
			return err
		}
	}
	return nil
}

func work(member string, template, running *appsv1.Deployment, suspended bool) string {
	dispatching, health, progress := "True", "Healthy", "availableReplicas: 1"
	if suspended {
		dispatching = "False"
	}
	if strings.HasSuffix(imageOf(running), "broken") {
		health, progress = "Unhealthy", `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`
	}
	return fmt.Sprintf(`
apiVersion: work.karmada.io/v1alpha1
kind: Work
metadata: {namespace: karmada-es-%s, name: web-1, labels: {resourcebinding.karmada.io/permanent-id: web}}
spec:
  suspendDispatching: %t
  workload:
    manifests:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: shop, name: web, annotations: {resourcetemplate.karmada.io/generation: "%d"}}
      spec: {template: {spec: {containers: [{image: %q}]}}}
status:
  conditions: [{type: Dispatching, status: %q}, {type: Applied, status: "True"}]
  manifestStatuses:
  - health: %s
    status: {resourceTemplateGeneration: %[7]d, generation: %[7]d, observedGeneration: %[7]d, replicas: 1, updatedReplicas: 1, %s}`,
		member, suspended, template.Generation, imageOf(template), dispatching, health, running.Generation, progress)
}

// apply writes an object and then its status.
func apply(ctx context.Context, c client.Client, text string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		return err
	}
	const owner = client.FieldOwner("imitation")
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), owner); err != nil {
		return err
	}
	return c.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(object), owner)
}
