apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: agentspoor
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: agentspoor}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: agentspoor-collector
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: agentspoor-collector}
