# Passes once Flux has applied the Application's current revision to every cluster of its Fleet,
# and each cluster's Flagger Canary has promoted it.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web
  namespace: shop
spec:
  source:
    kurator: {name: web}
  timeout: 1h
