{{- $name := include "dnsguard.name" . -}}
{{- $ports := .Values.hostNetwork | ternary .Values.hostPorts .Values.ports -}}
{{- if eq (int $ports.webhook) (int $ports.admin) -}}
  {{- fail (printf "the webhook and admin ports are both %d: give each its own" (int $ports.admin)) -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dnsguard.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      {{- /* Host ports allow one replica a node, so with no node to spare an old one has to make room. */}}
      maxUnavailable: {{ .Values.hostNetwork | ternary 1 0 }}
  selector:
    matchLabels:
      {{- include "dnsguard.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "dnsguard.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        # A mounted ConfigMap changes up to 100 s late; new pods have the new policy at once.
        checksum/policy: {{ include "dnsguard.policyFile" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # The node's resolver: the guard must start while cluster DNS is down.
      dnsPolicy: Default
      enableServiceLinks: false
      {{- range $field := list "hostNetwork" "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "dnsguard.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      securityContext:
        # The user is the image's, or the one that OpenShift assigns.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dnsguard
          image: {{ include "dnsguard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --name={{ $name }}
            - --policy=/etc/dnsguard/policy/policy.yaml
            - --listen=:{{ $ports.webhook }}
            - --admin-listen=:{{ $ports.admin }}
            # Long enough for kube-proxy to stop sending new connections to a replica that is leaving.
            - --drain=10s
            {{- if .Values.certManager.enabled }}
            - --tls-dir=/etc/dnsguard/tls
            {{- end }}
            {{- if .Values.clientCA }}
            - --client-ca=/etc/dnsguard/policy/client-ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: webhook, containerPort: {{ $ports.webhook }}}
            - {name: admin, containerPort: {{ $ports.admin }}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: policy, mountPath: /etc/dnsguard/policy, readOnly: true}
            {{- if .Values.certManager.enabled }}
            - {name: tls, mountPath: /etc/dnsguard/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: policy
          configMap: {name: {{ $name }}}
        {{- if .Values.certManager.enabled }}
        - name: tls
          secret: {secretName: {{ $name }}-tls}
        {{- end }}
