# A pipeline applies this with the image that it has just pushed, and then runs:
#
#   kubectl wait rolloutgate/web-release --for=condition=Decided --timeout=1h
#   kubectl wait rolloutgate/web-release --for=condition=Passed --timeout=0
#
# Changing expect raises the generation, so neither command accepts the verdict on the last release.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-release
spec:
  source:
    kubefleet:
      name: web
  expect:
    images: ["app:v1"]
  timeout: 30m
