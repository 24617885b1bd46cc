# A whole cluster, as `trimtab init market --resource-group shop` writes it.
apiVersion: trimtab/v1
kind: Network
metadata:
  name: market
spec:
  subscriptionId: 00000000-0000-0000-0000-000000000001
  # Trimtab neither creates nor deletes this group.
  resourceGroup: shop
  location: westeurope
---
apiVersion: trimtab/v1
kind: MasterPool
# Deleting this keeps its etcd disks and its vault, unless it has the annotation trimtab/data: delete.
metadata:
  name: market
spec:
  network: market
  # Nodes become Ready once a network plugin runs.
  addons:
    - name: cilium
  apiModel:
    apiVersion: vlabs
    properties:
      orchestratorProfile:
        orchestratorRelease: "1.34"
      masterProfile:
        count: 3
        # The API server's host name starts with this. It must be free in the region, and cannot change.
        dnsPrefix: market-7cdf89ff
        vmSize: Standard_D4s_v5
        availabilityZones: ["1", "2", "3"]
      linuxProfile:
        adminUsername: azureuser
        ssh:
          publicKeys:
            # No one holds the private half of this key. Put your own here.
            - keyData: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDH3tKuwPx89r2YkD2YkEUtMpa8mh7dzbbdC4jlCghWy
---
apiVersion: trimtab/v1
kind: WorkerPool
metadata:
  name: market-general
spec:
  masterPool: market
  # Change the count or the size and apply again. Workers are drained before they go.
  count: 3
  vmSize: Standard_D4s_v5
  zones: ["1", "2", "3"]
---
# The Cluster gives Services of type LoadBalancer their addresses.
apiVersion: trimtab/v1
kind: Cluster
metadata:
  name: market
spec:
  masterPool: market
