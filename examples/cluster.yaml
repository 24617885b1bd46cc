# The settings and nodes that a cluster's Services share. The group, the network and the security group exist
# already; `npm start` makes them in the simulator.
apiVersion: trimtab/v1
kind: Cluster
metadata:
  name: kubernetes
spec:
  subscriptionId: 00000000-0000-0000-0000-000000000001
  resourceGroup: shop
  location: westeurope
  vnetName: shop-vnet
  subnetName: nodes
  securityGroupName: shop-nsg
  loadBalancerSku: Standard
  tags:
    team: platform
  nodes:
    - { name: node-0, address: 10.1.0.100 }
    - { name: node-1, address: 10.1.0.101 }
    - { name: node-2, address: 10.1.0.102 }
