# Up to half of the clusters of each environment may lag, but never a canary.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-tolerant
spec:
  source:
    kubefleet:
      name: web
  clusters:
    groupBy: env
    maxUnready: 50%
  variables:
  - name: canaries
    expression: clusters.filter(c, c.labels[?'env'] == optional.of('canary'))
  checks:
  - name: canaries-ready
    expression: size(variables.canaries) > 0 && variables.canaries.all(c, c.ready)
    message: every canary must be ready, and there must be one
  - name: no-latest-tag
    expression: cluster.resources.all(r, r.images.all(i, !i.endsWith(':latest')))
    messageExpression: cluster.name + ' runs an image tagged latest'
