# Argo CD ignores a kind that has no health check, so without this a closed gate blocks nothing.
#
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file examples/argocd/health.yaml
data:
  resource.customizations.health.rolloutgate.dev_RolloutGate: |
    local status = obj.status or {}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The RolloutGate controller has not judged this spec yet."}
    end

    local message = ""
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Passed" then
        message = condition.reason .. ": " .. (condition.message or "")
      end
    end
    if status.phase == "Passed" then
      return {status = "Healthy", message = message}
    end
    if status.phase == "Failed" or status.phase == "Invalid" then
      return {status = "Degraded", message = message}
    end
    return {status = "Progressing", message = message}
