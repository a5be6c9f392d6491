apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web
spec:
  source:
    kubefleet: {name: web}
  # A new image raises the gate's generation, so Helm does not take the last release's pass for this one's.
  expect:
    images: ["{{ .Values.image }}"]
  timeout: 30m
