// What `trimtab migrate` needs of Azure, so that whoever runs it needs no rights there.
import * as z from "zod";
import { hasFailed, isBusy } from "../arm/provisioning.ts";
import { suspensionHold } from "../engine/holds.ts";
import { isLive } from "../engine/status.ts";
import type { SecurityGroup } from "../kinds/cluster/controller/world.ts";
import { stemOf } from "../kinds/cluster/service/names.ts";
import { clusterSettings } from "../kinds/cluster/settings.ts";
import { InvalidInput } from "../model/cause.ts";
import { once } from "../model/once.ts";
import { RequestError } from "../model/request-error.ts";
import { circumstancesOf } from "../service/requests/read.ts";
import { entriesOf } from "../service/requests/submit.ts";
import { scopeOf } from "../store/keys.ts";
import { storedCluster } from "./node-routes.ts";
import { type Answer, bodyOf, type Call, objectsOf, ok, type Route } from "./route.ts";

/** While `done` is false, Azure is still writing: post again. */
export type HandBack = { done: boolean };

const handBackBody = once(() => z.strictObject({ uids: z.array(z.string().min(1)) }));

export const migrationRoutes: Route[] = [
  {
    method: "POST",
    path: "/v1/audit",
    summary: "Compare a Cluster and all the Services of its cluster with Azure, and store nothing",
    role: "viewer",
    body: "manifests",
    answer: "AuditReport",
    handle: auditObjects,
  },
  {
    method: "POST",
    path: "/v1/clusters/{cluster}/hand-back",
    summary: "Rewrite the security rules of orphaned Services as the Azure provider's",
    role: "operator",
    body: handBackBody,
    answer: "HandBack",
    handle: handBack,
  },
];

async function auditObjects(call: Call): Promise<Answer> {
  const { audit } = await import("../kinds/cluster/audit/index.ts");
  try {
    return ok(await audit(await objectsOf(call), call.runtime.azure));
  } catch (error) {
    throw error instanceof InvalidInput ? new RequestError(422, error.message, error.causes) : error;
  }
}

async function handBack(call: Call): Promise<Answer> {
  const { runtime } = call;
  const [{ uids }, cluster] = [await bodyOf(call, handBackBody()), await storedCluster(call)];
  const hold = suspensionHold(cluster, undefined, await circumstancesOf(runtime));
  if (hold) throw new RequestError(409, `nothing may be written now: ${hold.message}`);
  const stems = new Set(uids.map((uid) => stemOf(uid).toLowerCase()));
  const entries = [...entriesOf(await runtime.store.scopes.read(scopeOf(cluster.ref))).values()].filter(isLive);
  const managed = entries.find(({ intent }) => stems.has(stemOf(intent.value.identity).toLowerCase()))?.intent.value
    .ref;
  if (managed) {
    throw new RequestError(409, `Trimtab still manages ${managed.namespace}/${managed.name}; orphan it first`);
  }

  const [{ handedBack }, { writable }] = await Promise.all([
    import("../kinds/cluster/audit/hand-back.ts"),
    import("../kinds/cluster/controller/steps.ts"),
  ]);
  const { securityGroupId: id, profile } = clusterSettings(cluster.object);
  const group = await runtime.azure.get<SecurityGroup>(id);
  if (!group || isBusy(group)) return ok({ done: !group } satisfies HandBack);
  const live = group.properties.securityRules ?? [];
  const securityRules =
    handedBack(live, stems, profile) ?? (hasFailed(group) ? live.map((rule) => writable(rule)) : undefined);
  if (securityRules) {
    const body = writable(group, ["defaultSecurityRules", "networkInterfaces", "subnets", "flowLogs"]);
    await runtime.azure.send({
      method: "PUT",
      id,
      body: { ...body, properties: { ...body.properties, securityRules } },
      ifMatch: group.etag,
    });
  }
  return ok({ done: !securityRules } satisfies HandBack);
}
