# The smallest gate: Passed while every cluster of the placement runs its current target and is healthy.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web
spec:
  source:
    kubefleet:
      name: web
