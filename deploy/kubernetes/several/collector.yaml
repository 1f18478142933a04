apiVersion: apps/v1
kind: Deployment
metadata:
  name: agentspoor-collector
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: agentspoor-collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agentspoor-collector}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: agentspoor-collector}
      containers:
        - name: collector
          image: otel/opentelemetry-collector-contrib:0.165.0
          args: [--config=/etc/collector/load-balancing.yaml, --config=/etc/collector/ports.yaml]
          env:
            - name: AGENTSPOOR_TOKEN
              valueFrom:
                secretKeyRef: {name: agentspoor, key: otlp-token}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
          readinessProbe:
            tcpSocket: {port: otlp-grpc}
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # until senders have heard that it leaves; the image has no `sleep`
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/collector, readOnly: true}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: agentspoor-collector}
              - configMap: {name: agentspoor-collector-ports}
