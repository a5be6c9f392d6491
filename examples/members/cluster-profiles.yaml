# Clusters from an inventory of ClusterProfiles, and a change named by its image.
# The controller needs --clusterprofile-provider-file and --clusterprofile-namespaces=shop.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-profiles
  namespace: shop
spec:
  expect:
    images: ["registry.example.com/web:1.4.2"]
  members:
    clusterProfileSelector:
      matchLabels: {multicluster.x-k8s.io/clusterset: prod}
    resources:
    - apiVersion: apps/v1
      kind: Deployment
      namespace: shop
      selector:
        matchLabels: {app.kubernetes.io/part-of: shop}
  clusters:
    optional:
      matchLabels: {tier: edge}
