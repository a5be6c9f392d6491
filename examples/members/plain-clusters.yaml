# Plain clusters with no hub, whatever deploys to them. Each has a kubeconfig Secret in this
# namespace, labelled fleet=prod. Passes once version 1.4.2 has been healthy on all of them for 10 minutes.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-plain
  namespace: shop
spec:
  revision: "1.4.2"
  members:
    secretSelector:
      matchLabels: {fleet: prod}
    revisionLabel: app.kubernetes.io/version
    resources:
    - {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  clusters:
    # A cluster whose Secret is deleted leaves the fleet, so say how many there must be.
    minCount: 2
  soak: 10m
  timeout: 30m
