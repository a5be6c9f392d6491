# One stage of a staged update run. The soak outlasts the 15 minutes for which
# a KubeFleet agent may not look at a healthy workload.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-canary
spec:
  source:
    kubefleet:
      name: web
      stage: canary
  soak: 20m
  timeout: 45m
