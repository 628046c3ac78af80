{{- $host := printf "webhook.%s.svc" .Release.Namespace }}
{{- $certificate := genSelfSignedCert $host nil (list $host) 1 }}
apiVersion: v1
kind: Secret
metadata:
  name: webhook
data:
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
---
apiVersion: v1
kind: Service
metadata:
  name: webhook
spec:
  selector: {app: webhook}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: webhook
spec:
  selector:
    matchLabels: {app: webhook}
  template:
    metadata:
      labels: {app: webhook}
      annotations: {{ toJson .Values.webhook.podAnnotations }}
    spec:
      containers:
        - name: webhook
          image: lab.test/app:1
          args: [webhook, 10s]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: webhook}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: issuers.lab.test
webhooks:
  - name: issuers.lab.test
    admissionReviewVersions: [v1]
    sideEffects: None
    rules: [{apiGroups: [lab.test], apiVersions: [v1], resources: [issuers], operations: [CREATE, UPDATE]}]
    clientConfig:
      caBundle: {{ b64enc $certificate.Cert }}
      service: {name: webhook, namespace: {{ .Release.Namespace }}}
