# Verifies a HelmRelease v2, for which Karmada has no rules. With another target, it serves any
# kind that has a generation and dates its Ready condition, such as Flux's v1 sources.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: rolloutgate-helmrelease-v2
spec:
  target: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease}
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
    healthInterpretation:
      luaScript: |
        function InterpretHealth(object)
          for _, condition in ipairs((object.status or {}).conditions or {}) do
            if condition.type == "Ready" then
              return condition.status == "True" and condition.observedGeneration == object.metadata.generation
            end
          end
          return false
        end
