# The bridge. Apply bridge-rbac.yaml first, then fill in four values:
#   TRIMTAB_IMAGE=... TRIMTAB_HOST=NAME.azurewebsites.net TRIMTAB_CLUSTER=... AZURE_CLIENT_ID=... \
#     envsubst < bridge.yaml | kubectl apply -f -
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab-bridge
  namespace: kube-system
spec:
  # Replicas work side by side, and elect no leader.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab-bridge
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab-bridge
        # Where the workload identity webhook runs, this makes it supply a token, which the bridge then prefers.
        azure.workload.identity/use: "true"
    spec:
      serviceAccountName: trimtab-bridge
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: trimtab-bridge
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: bridge
          image: ${TRIMTAB_IMAGE}
          # Each call to Trimtab is billed. Two idle replicas make two calls in ten minutes between them.
          args: [bridge, --managed-identity, --resync=10m]
          env:
            - { name: TRIMTAB_URL, value: "https://${TRIMTAB_HOST}" }
            - { name: TRIMTAB_CLUSTER, value: "${TRIMTAB_CLUSTER}" }
            - { name: AZURE_CLIENT_ID, value: "${AZURE_CLIENT_ID}" }
          resources:
            requests: { cpu: 20m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
