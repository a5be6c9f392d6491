# Reflects a Deployment's conditions, so that ProgressDeadlineExceeded fails a gate before its timeout does.
# This replaces Karmada's own reflection for every Deployment, so it must return both generations too.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: rolloutgate-deployment
spec:
  target: {apiVersion: apps/v1, kind: Deployment}
  customizations:
    statusReflection:
      luaScript: |
        function ReflectStatus(object)
          local report = object.status or {}
          local stamp = (object.metadata.annotations or {})["resourcetemplate.karmada.io/generation"]
          report.generation = object.metadata.generation
          report.resourceTemplateGeneration = stamp and tonumber(stamp)
          return report
        end
