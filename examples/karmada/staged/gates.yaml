# One gate for each stage of release.sh, which sets their expect and retry.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-canary
  namespace: shop
spec:
  source:
    karmada: {apiVersion: apps/v1, kind: Deployment, name: web}
  clusters:
    names: [member1]
  soak: 5m
  timeout: 15m
---
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-everywhere
  namespace: shop
spec:
  source:
    karmada: {apiVersion: apps/v1, kind: Deployment, name: web}
  clusters:
    minCount: 3
  soak: 1m
  timeout: 15m
