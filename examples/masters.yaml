# A control plane of three masters, one in each zone, in a network of its own.
# Trimtab makes no resource group, so `shop` must exist; `npm start` makes it on the local stack.
apiVersion: trimtab/v1
kind: MasterPool
metadata:
  name: shop
spec:
  subscriptionId: 00000000-0000-0000-0000-000000000001
  resourceGroup: shop
  location: westeurope
  tags:
    team: platform
  apiModel:
    apiVersion: vlabs
    properties:
      orchestratorProfile:
        orchestratorRelease: "1.34"
        kubernetesConfig:
          networkPlugin: cilium
          etcdDiskSizeGB: "128"
      masterProfile:
        count: 3
        dnsPrefix: shop-masters
        vmSize: Standard_D4s_v5
        availabilityZones: ["1", "2", "3"]
      linuxProfile:
        adminUsername: azureuser
        ssh:
          publicKeys:
            # No one holds the private half of this key. Put your own here.
            - keyData: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDH3tKuwPx89r2YkD2YkEUtMpa8mh7dzbbdC4jlCghWy
