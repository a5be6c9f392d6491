apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: mine
spec:
  source:
    kubefleet:
      name: web
  expect:
    images: ["app:v1"]
  soak: 5s
  checks:
  - name: two-in-prod
    expression: >-
      size(clusters.filter(c, c.ready && c.labels[?'env'] == optional.of('prod'))) >= 2
    message: fewer than two production clusters are ready
