// Sends the events of one managed group to Trimtab. A hook deploys this, apart from azd and from the stack of roles.
param name string
param tags object
param identityId string
param queueId string

// Azure allows one system topic for each resource group.
resource topic 'Microsoft.EventGrid/systemTopics@2023-12-15-preview' = {
  name: name
  location: 'global'
  tags: tags
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${identityId}': {} } }
  properties: { source: resourceGroup().id, topicType: 'Microsoft.Resources.ResourceGroups' }

  resource toQueue 'eventSubscriptions' = {
    name: 'trimtab'
    properties: {
      eventDeliverySchema: 'EventGridSchema'
      deliveryWithResourceIdentity: {
        identity: { type: 'UserAssigned', userAssignedIdentity: identityId }
        destination: { endpointType: 'ServiceBusQueue', properties: { resourceId: queueId } }
      }
      filter: {
        includedEventTypes: [
          'Microsoft.Resources.ResourceWriteSuccess'
          'Microsoft.Resources.ResourceDeleteSuccess'
          'Microsoft.Resources.ResourceActionSuccess'
        ]
      }
      // The timer has long since found whatever an older event would tell.
      retryPolicy: { eventTimeToLiveInMinutes: 60 }
    }
  }
}
