# A virtual network with a subnet for masters, and one for workers that goes out through a NAT gateway.
# Trimtab makes no resource group, so `shop` must exist; `npm start` makes it on the local stack.
apiVersion: trimtab/v1
kind: Network
metadata:
  name: demo
spec:
  subscriptionId: 00000000-0000-0000-0000-000000000001
  resourceGroup: shop
  location: westeurope
  tags: { team: shop }
  # Without a template, the network is 10.0.0.0/8, with one subnet for masters and one for workers.
  clusterTemplate:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureClusterTemplate
    spec:
      template:
        spec:
          networkSpec:
            vnet:
              cidrBlocks: [10.20.0.0/16]
            subnets:
              - name: masters
                role: control-plane
                cidrBlocks: [10.20.0.0/24]
              - name: workers
                role: node
                cidrBlocks: [10.20.16.0/20]
                natGateway: { name: demo-outbound }
                securityGroup:
                  securityRules:
                    - name: office-node-ports
                      description: Node ports, from the office only
                      protocol: Tcp
                      priority: 300
                      source: 203.0.113.0/24
                      sourcePorts: "*"
                      destination: "*"
                      destinationPorts: 30000-32767
