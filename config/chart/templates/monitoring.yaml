{{- $monitoring := .Values.monitoring }}
{{- $extra := dict "labels" $monitoring.labels }}

{{- with $monitoring.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rolloutgate-metrics-reader
  labels:
    {{- include "rolloutgate.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rolloutgate-metrics-reader}
subjects:
{{- range . }}
- {kind: ServiceAccount, namespace: {{ quote .namespace }}, name: {{ quote .name }}}
{{- end }}
{{- end }}

{{- if $monitoring.serviceMonitor }}
{{- $monitor := include "rolloutgate.load" (list . "monitoring/servicemonitor.yaml") | fromJsonArray | first }}
{{- $_ := merge $monitor.metadata $extra }}
{{- with $monitoring.certificateSecret }}
  {{- $ca := dict "secret" (dict "name" . "key" "ca.crt") }}
  {{- $_ := set (first $monitor.spec.endpoints) "tlsConfig" (dict "ca" $ca "serverName" (printf "rolloutgate.%s.svc" $.Release.Namespace)) }}
{{- end }}
---
{{ toYaml $monitor }}
{{- end }}

{{- if $monitoring.alerts }}
{{- $rule := include "rolloutgate.load" (list . "monitoring/alerts.yaml") | fromJsonArray | first }}
{{- $_ := merge $rule.metadata $extra }}
---
{{ toYaml $rule }}
{{- end }}

{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rolloutgate-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "rolloutgate.labels" . | fromYaml) $monitoring.labels (dict "grafana_dashboard" "1") | toJson }}
data:
  rolloutgate.json: {{ .Files.Get "generated/monitoring/dashboard.json" | quote }}
{{- end }}
