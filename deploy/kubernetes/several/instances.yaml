apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agentspoor
spec:
  replicas: 3
  template:
    spec:
      terminationGracePeriodSeconds: 100  # preStop, and 60 s to drain
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: agentspoor}
      containers:
        - name: agentspoor
          lifecycle:
            preStop:
              # A Collector sends here until DNS forgets this pod (30 s) and it asks again (5 s). Were the ports
              # closed sooner, it would have spans to retry, and it drops those if it is stopped too.
              exec: {command: [sleep, "40"]}
          env:
            - name: CLICKHOUSE_URL
              valueFrom:
                secretKeyRef: {name: agentspoor, key: clickhouse-url}
            - name: POSTGRESQL_URL
              valueFrom:
                secretKeyRef: {name: agentspoor, key: postgresql-url}
