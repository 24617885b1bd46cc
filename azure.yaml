name: trimtab
requiredVersions:
  # Before this, azd up hides what hooks print. Hooks in TypeScript and remoteBuild need earlier versions.
  azd: ">= 1.25.3"
infra:
  provider: bicep
  path: infra/azure
services:
  trimtab:
    project: .
    host: function
    language: js
    # npm run build makes this folder. It is a whole app, so nothing is installed or built in Azure.
    dist: dist/app
    remoteBuild: false
# azd clears the output of a hook that is not interactive, warnings included.
hooks:
  preprovision: { kind: ts, run: infra/azure/hooks/preprovision.ts, interactive: true }
  postprovision: { kind: ts, run: infra/azure/hooks/postprovision.ts, interactive: true }
  postdown: { kind: ts, run: infra/azure/hooks/postdown.ts, interactive: true }
