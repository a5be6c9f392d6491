# Watches each Canary in its own cluster instead of waiting for Kurator to poll it, and withdraws the pass
# if the promoted pods break. With no selector, members uses the kubeconfigs of the Fleet's clusters.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-live
  namespace: shop
spec:
  source:
    kurator: {name: web}
  members:
    resources:
    - {apiVersion: flagger.app/v1beta1, kind: Canary, namespace: shop, name: web}
    - {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web-primary}
  timeout: 1h
