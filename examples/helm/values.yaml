# helm upgrade --install web-gate examples/helm --set image=app:v7 --wait --timeout 35m
# Helm waits through the soak, so give it a longer timeout than the gate's.
image: app:v1
