export { validate } from "./app.ts";
export { type PrivateLinkOptions, privateLinkService } from "./kinds/cluster/service/private-link/provider.ts";
export { serviceRules } from "./kinds/cluster/service/rules/index.ts";
export type { ValidateOptions } from "./kinds/kind.ts";
export { type MasterTemplate, masterTemplate } from "./kinds/master-pool/index.ts";
export type { Cause, Verdict } from "./model/cause.ts";
export { InvalidInput } from "./model/cause.ts";
