# Put the canary in wave 0 and production in wave 2. Argo CD starts a wave once the earlier ones are Healthy.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-wave
  namespace: shop
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  source:
    kubefleet: {name: web}
  clusters:
    selector:
      matchLabels: {env: canary}
  # Change this in the commit that changes the workload, or Argo CD takes the old pass for the new one.
  expect:
    images: ["app:v2"]
  timeout: 30m
