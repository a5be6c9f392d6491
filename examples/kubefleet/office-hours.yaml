# Passes only from Monday to Thursday, 09:00 to 17:00 in Berlin, and not over the turn of the year.
apiVersion: rolloutgate.dev/v1alpha1
kind: RolloutGate
metadata:
  name: web-office-hours
spec:
  source:
    kubefleet:
      name: web
  windows:
  - {kind: Allow, schedule: "0 9 * * 1-4", duration: 8h, timeZone: Europe/Berlin}
  - {kind: Deny, schedule: "0 0 24 12 *", duration: 240h, timeZone: Europe/Berlin}
