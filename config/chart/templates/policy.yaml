{{- if .Values.admissionPolicy.enabled }}
{{- range include "rolloutgate.load" (list . "policy/policy.yaml") | fromJsonArray }}
  {{- range .spec.variables }}
    {{- if eq .name "extraTemplateKinds" }}
      {{- $_ := set . "expression" (toJson $.Values.karmada.extraTemplateKinds) }}
    {{- end }}
  {{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
