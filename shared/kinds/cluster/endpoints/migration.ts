// What `trimtab migrate` needs of Azure, so that whoever runs it needs no rights there.
import { hasFailed, isBusy } from "../../../arm/provisioning.ts";
import { InvalidInput } from "../../../model/cause.ts";
import type { HandBack } from "../../../model/contract.ts";
import { RequestError } from "../../../model/request-error.ts";
import type { EndpointRequest } from "../../endpoint.ts";
import { handedBack } from "../audit/hand-back.ts";
import { audit } from "../audit/index.ts";
import type { Report } from "../audit/report.ts";
import { writable } from "../controller/steps.ts";
import type { SecurityGroup } from "../controller/world.ts";
import { stemOf } from "../service/names.ts";
import { clusterSettings } from "../settings.ts";

export async function auditObjects({ objects, azure, validate }: EndpointRequest): Promise<Report> {
  try {
    return await audit(await objects(), azure, validate);
  } catch (error) {
    throw error instanceof InvalidInput ? new RequestError(422, error.message, error.causes) : error;
  }
}

export async function handBack({ target, azure }: EndpointRequest, { uids }: { uids: string[] }): Promise<HandBack> {
  const cluster = await target();
  const suspension = await cluster.suspension();
  if (suspension !== undefined) throw new RequestError(409, `nothing may be written now: ${suspension}`);
  const stems = new Set(uids.map((uid) => stemOf(uid).toLowerCase()));
  const managed = (await cluster.members()).find(({ identity }) => stems.has(stemOf(identity).toLowerCase()))?.ref;
  if (managed) {
    throw new RequestError(409, `Trimtab still manages ${managed.namespace}/${managed.name}; orphan it first`);
  }

  const { securityGroupId: id, profile } = clusterSettings(cluster.object);
  const group = await azure.get<SecurityGroup>(id);
  if (!group || isBusy(group)) return { done: !group };
  const live = group.properties.securityRules ?? [];
  const securityRules =
    handedBack(live, stems, profile) ?? (hasFailed(group) ? live.map((rule) => writable(rule)) : undefined);
  if (securityRules) {
    const body = writable(group, ["defaultSecurityRules", "networkInterfaces", "subnets", "flowLogs"]);
    await azure.send({
      method: "PUT",
      id,
      body: { ...body, properties: { ...body.properties, securityRules } },
      ifMatch: group.etag,
    });
  }
  return { done: !securityRules };
}
