// Trimtab itself. It must deploy nothing outside its own resource group, because azd down deletes every group that
// this template touches. Rights in the groups that Trimtab manages come from grants.bicep.
targetScope = 'subscription'

@minLength(1)
@maxLength(40)
param environmentName string

@description('A region that has the Flex Consumption plan.')
param location string

@description('The resource groups that Trimtab may manage, separated by commas: names, or ids for other subscriptions.')
@minLength(1)
param resourceGroups string

@description('The client id of the app registration that tokens are issued for. Without it, every caller is refused.')
param apiClientId string = ''

@description('The issuer of those tokens, where it differs from the sign-in address of the cloud.')
param issuer string = ''

@description('Becomes the operator while roles is empty.')
param deployerId string = ''

@description('OBJECT_ID=ROLE, separated by commas.')
param roles string = ''

@description('Queues to create for replies, separated by commas.')
param replyQueues string = ''

@description('App settings that the app is given as they are. Empty ones are left out.')
@secure()
param settings object = {}

@description('How many HTTP instances are kept warm. An admission webhook wants at least 1.')
param alwaysReady string = '0'

@description('How many instances of the reconciler are kept warm. With none, a change can wait for one to start.')
param alwaysReadyReconcile string = '0'

@description('How many instances that read the request queue are kept warm.')
param alwaysReadyRequests string = '0'

@description('An alert fires when no sweep has ended for this many minutes.')
param sweepAlertMinutes string = '30'

@description('NAME=VALUE, separated by commas. Every resource gets these tags.')
param resourceTags string = ''

@description('Who is sent the alerts, separated by commas.')
param alertEmails string = ''

func entriesOf(list string) string[] => filter(map(split(list, ','), item => trim(item)), item => !empty(item))

@export()
func tagsOf(list string) object =>
  toObject(entriesOf(list), tag => trim(split(tag, '=')[0]), tag => trim(join(skip(split(tag, '='), 1), '=')))

var name = 'trimtab-${uniqueString(subscription().id, environmentName)}'
var tags = union(tagsOf(resourceTags), { 'azd-env-name': environmentName })
var scopes = map(
  entriesOf(resourceGroups),
  item => startsWith(item, '/') ? item : '${subscription().id}/resourceGroups/${item}'
)
var authority = '${environment().authentication.loginEndpoint}${tenant().tenantId}'
var resourceManager = 'https://${split(environment().resourceManager, '/')[2]}'

resource group 'Microsoft.Resources/resourceGroups@2022-09-01' = {
  name: 'trimtab-${environmentName}'
  location: location
  tags: tags
}

module identity 'modules/identity.bicep' = {
  scope: group
  name: 'identity'
  params: { name: name, location: location, tags: tags }
}

module storage 'modules/storage.bicep' = {
  scope: group
  name: 'storage'
  params: { name: replace(name, '-', ''), location: location, tags: tags, principalId: identity.outputs.principalId }
}

module bus 'modules/bus.bicep' = {
  scope: group
  name: 'bus'
  params: {
    name: name
    location: location
    tags: tags
    principalId: identity.outputs.principalId
    replyQueues: entriesOf(replyQueues)
  }
}

module monitoring 'modules/monitoring.bicep' = {
  scope: group
  name: 'monitoring'
  params: {
    name: name
    location: location
    tags: tags
    principalId: identity.outputs.principalId
    busId: bus.outputs.id
    emails: entriesOf(alertEmails)
    sweepAlertMinutes: int(sweepAlertMinutes)
  }
}

module app 'modules/app.bicep' = {
  scope: group
  name: 'app'
  params: {
    name: name
    location: location
    tags: tags
    identityId: identity.outputs.id
    packageContainer: storage.outputs.packageContainer
    // Each function that is not triggered by HTTP scales by itself.
    alwaysReady: [
      { name: 'http', instanceCount: int(alwaysReady) }
      { name: 'function:reconcile', instanceCount: int(alwaysReadyReconcile) }
      { name: 'function:requests', instanceCount: int(alwaysReadyRequests) }
    ]
    chosenSettings: settings
    settings: {
      AzureWebJobsStorage__blobServiceUri: storage.outputs.endpoints.blob
      AzureWebJobsStorage__queueServiceUri: storage.outputs.endpoints.queue
      AzureWebJobsStorage__tableServiceUri: storage.outputs.endpoints.table
      AzureWebJobsStorage__credential: 'managedidentity'
      AzureWebJobsStorage__clientId: identity.outputs.clientId
      ServiceBus__fullyQualifiedNamespace: bus.outputs.host
      ServiceBus__credential: 'managedidentity'
      ServiceBus__clientId: identity.outputs.clientId
      // Only an address: Application Insights has its keys turned off.
      APPLICATIONINSIGHTS_CONNECTION_STRING: monitoring.outputs.address
      APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'ClientId=${identity.outputs.clientId};Authorization=AAD'
      // The host reads a whole body before Trimtab can check a token. This is 8 MiB, Trimtab's own limit, and 64 KiB.
      FUNCTIONS_REQUEST_BODY_SIZE_LIMIT: '8454144'
      TRIMTAB_TABLES_ENDPOINT: storage.outputs.endpoints.table
      TRIMTAB_ARM_ENDPOINT: resourceManager
      TRIMTAB_CLIENT_ID: identity.outputs.clientId
      TRIMTAB_PRINCIPAL_ID: identity.outputs.principalId
      TRIMTAB_ISSUER: empty(issuer) ? '${authority}/v2.0' : issuer
      TRIMTAB_JWKS_URL: '${authority}/discovery/v2.0/keys'
      TRIMTAB_AUDIENCE: apiClientId
      TRIMTAB_ROLES: empty(roles) && !empty(deployerId) ? '${deployerId}=operator' : roles
      TRIMTAB_SCOPES: join(scopes, ',')
      TRIMTAB_REPLY_QUEUES: replyQueues
    }
  }
}

output AZURE_RESOURCE_GROUP string = group.name
output TRIMTAB_URL string = app.outputs.url
output TRIMTAB_BUS_NAMESPACE string = bus.outputs.host
output TRIMTAB_GRANTED_SCOPES string = join(scopes, ',')
output TRIMTAB_IDENTITY_ID string = identity.outputs.id
output TRIMTAB_PRINCIPAL_ID string = identity.outputs.principalId
output TRIMTAB_EVENTS_QUEUE_ID string = '${bus.outputs.id}/queues/trimtab-events'
