{{- /* Helm never upgrades what is in crds/, so the CRD is a template, which Helm is told to keep. */ -}}
{{- if .Values.crd.install }}
{{- $crd := include "rolloutgate.load" (list . "crd/rolloutgate.dev_rolloutgates.yaml") | fromJsonArray | first }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep) }}
{{- toYaml $crd }}
{{- end }}
