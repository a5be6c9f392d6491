# Suspension covers every template that a policy selects, so this one selects only the Deployment.
# Leave activationPreference unset: with Lazy, suspending and resuming wait for the template's next edit.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: web
  namespace: shop
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: web}
  placement:
    clusterAffinity:
      clusterNames: [member1, member2, member3]
