apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agentspoor
spec:
  replicas: 1
  serviceName: agentspoor-headless
  selector:
    matchLabels: {app.kubernetes.io/name: agentspoor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agentspoor}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 65  # preStop, and 60 s to drain
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each start would open data_dir to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agentspoor
          image: agentspoor:0.2.2  # set yours with `images` in a kustomization
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: web, containerPort: 8318}
            - {name: metrics, containerPort: 9464}
          # /healthz answers once every port is open, and stays 200 while storage is down: the spool takes
          # spans meanwhile and the gate works, so neither a restart nor leaving the Service would help.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 900  # an upgrade may migrate the store
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 8
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}  # until senders have heard that it leaves
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 4Gi}  # queries on the embedded store count too
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/agentspoor}
            - {name: config, mountPath: /etc/agentspoor, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/agentspoor, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: agentspoor}
        - name: secrets
          secret: {secretName: agentspoor, defaultMode: 288}  # 0440
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
