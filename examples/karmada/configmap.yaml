# Proves that a ConfigMap edit reached every member. It needs customizations/configmap.yaml and grant-configmaps.yaml.
# Write the annotation in the same request as the data.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: settings
  namespace: shop
spec:
  source:
    karmada: {apiVersion: v1, kind: ConfigMap, name: settings}
  expect:
    annotations: {example.com/commit: "1a2b3c"}
  skipChecks: [verified]
  checks:
  - name: delivered
    expression: >-
      cluster.resources.exists(r, has(r.status.commit) &&
        source.annotations[?'example.com/commit'] == optional.of(string(r.status.commit)))
    message: the member has not reported the template's example.com/commit
  timeout: 5m
