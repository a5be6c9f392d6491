# A ConfigMap has no generation, so this reflects an annotation that the pipeline writes with each edit.
# ../configmap.yaml compares it with the template's.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: rolloutgate-configmap
spec:
  target: {apiVersion: v1, kind: ConfigMap}
  customizations:
    statusReflection:
      luaScript: |
        function ReflectStatus(object)
          return {commit = (object.metadata.annotations or {})["example.com/commit"]}
        end
