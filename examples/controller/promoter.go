package main

import (
	"context"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rolloutgate/rolloutgate/api/v1alpha1"
	"github.com/rolloutgate/rolloutgate/gates/wait"
)

// promoteTo marks a canary, and names the Deployment in its namespace that follows it.
const promoteTo = "example.com/promote-to"

type promoter struct {
	client   client.Client
	uncached client.Reader
}

// Reconcile promotes one canary if its gate allows. It never polls: a new verdict calls it again.
func (p *promoter) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	canary := &appsv1.Deployment{}
	if err := p.client.Get(ctx, request.NamespacedName, canary); err != nil || canary.Annotations[promoteTo] == "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// A cache may still hold a pass that has been withdrawn.
	gate := &v1alpha1.RolloutGate{}
	if err := p.uncached.Get(ctx, request.NamespacedName, gate); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// The target is taken from the very object whose images are copied. Karmada's revision is its generation.
	verdict := wait.Read(gate, wait.Target{Revision: strconv.FormatInt(canary.Generation, 10), SourceUID: canary.UID})
	if verdict.Outcome != wait.Passed {
		ctrl.LoggerFrom(ctx).Info("Not promoting", "outcome", verdict.Outcome, "why", verdict.Message)
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, p.promote(ctx, canary)
}

// promote copies the image of each container to production's container of the same name.
func (p *promoter) promote(ctx context.Context, canary *appsv1.Deployment) error {
	production := &appsv1.Deployment{}
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: canary.Namespace, Name: canary.Annotations[promoteTo]}, production); err != nil {
		return err
	}
	changed := false
	containers := production.Spec.Template.Spec.Containers
	for _, proved := range canary.Spec.Template.Spec.Containers {
		for i := range containers {
			if containers[i].Name == proved.Name && containers[i].Image != proved.Image {
				containers[i].Image, changed = proved.Image, true
			}
		}
	}
	if !changed {
		return nil
	}
	ctrl.LoggerFrom(ctx).Info("Promoting", "to", production.Name, "revision", canary.Generation)
	return p.client.Update(ctx, production)
}
