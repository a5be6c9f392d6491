{{- $files := include "rolloutgate.files" . }}
{{- $volumes := include "rolloutgate.volumes" . | fromYamlArray }}
{{- $image := .Values.image }}
{{- /* The main Deployment is the shard "". It takes what the others leave, so each gate has exactly one. */}}
{{- range $shard := prepend (.Values.shards | default list) "" }}
{{- $suffix := ternary "" (printf "-%s" $shard) (empty $shard) }}
{{- $selector := dict "app.kubernetes.io/name" "rolloutgate" "app.kubernetes.io/component" (print "controller" $suffix) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rolloutgate{{ $suffix }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "rolloutgate.labels" $ | nindent 4 }}
    app.kubernetes.io/component: controller{{ $suffix }}
spec:
  replicas: {{ int $.Values.replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge dict $selector ($.Values.podLabels | default dict) | toJson }}
      {{- /* The controller reads its files at start, so a change must replace the pods. */}}
      {{- with merge (ternary dict (dict "checksum/files" (sha256sum $files)) (empty $files)) ($.Values.podAnnotations | default dict) }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: rolloutgate
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{ toJson $selector }}
      {{- range $field, $value := pick $.Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with $image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      containers:
      - name: controller
        {{- if $image.digest }}
        image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
        {{- else }}
        image: {{ printf "%s:%s" $image.repository ($image.tag | default $.Chart.AppVersion) | quote }}
        {{- end }}
        imagePullPolicy: {{ $image.pullPolicy }}
        args:
        {{- include "rolloutgate.args" $ | nindent 8 }}
        {{- if $shard }}
        - --watch-label-selector=rolloutgate.dev/shard={{ $shard }}
        {{- else if $.Values.shards }}
        - --watch-label-selector=rolloutgate.dev/shard notin ({{ join "," $.Values.shards }})
        {{- end }}
        env:
        {{- $ownLimit := false }}
        {{- range $.Values.extraEnv }}
        {{- $ownLimit = or $ownLimit (eq .name "GOMEMLIMIT") }}
        - {{ toJson . }}
        {{- end }}
        {{- /* Go lets garbage grow as large as the live heap, unless it knows the container's limit. */}}
        {{- if not $ownLimit }}
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory}
        {{- end }}
        ports:
        - {name: health, containerPort: 8081}
        - {name: metrics, containerPort: 8443}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          timeoutSeconds: 5
        resources: {{ $.Values.resources | default dict | toJson }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        {{- if or $volumes $.Values.extraVolumeMounts }}
        volumeMounts:
        {{- range $volumes }}
        - {{ set (pick . "name" "mountPath") "readOnly" true | toJson }}
        {{- end }}
        {{- range $.Values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
      {{- with concat $volumes ($.Values.extraVolumes | default list) }}
      volumes:
      {{- range . }}
      - {{ omit . "mountPath" | toJson }}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rolloutgate{{ $suffix }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "rolloutgate.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: rolloutgate
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "rolloutgate.labels" . | nindent 4 }}
spec:
  selector:
    app.kubernetes.io/name: rolloutgate
  ports:
  - {name: metrics, port: 8443, targetPort: metrics}
{{- with $files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rolloutgate
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "rolloutgate.labels" $ | nindent 4 }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
