// Turns the members' work into this round's steps.

import { hasFailed, isBusy } from "../../../arm/provisioning.ts";
import { mergeTags, type Tags, tagChanges } from "../../../arm/tags.ts";
import type { Change, FieldChange } from "../../../model/change.ts";
import { balancerStep } from "./balancer-write.ts";
import { madeTag } from "./holdings.ts";
import type { IpWork } from "./public-ips.ts";
import { securityStep } from "./security-write.ts";
import { answerable, type ClusterStep, rewriteOf, writeStep } from "./steps.ts";
import type { Context, Work } from "./work.ts";
import type { LiveBalancer } from "./world.ts";

export type Writes = {
  steps: ClusterStep[];
  /** Changes to a shared resource as a whole, with the members that each belongs to. */
  changes: { change: Change; works: Work[] }[];
};

const isActing = ({ tenant }: Work): boolean => !tenant.member.frozen;

/** `works` begins with the Cluster's. */
export function planWrites(works: Work[], ipWork: IpWork[], context: Context): Writes {
  const released = new Set(works.filter(({ due }) => due.ipWork).map(({ tenant }) => tenant.key));
  const ipSteps = ipWork.flatMap(({ step, afterRules }) =>
    step && (!afterRules || step.members.every((key) => released.has(key))) ? step : [],
  );
  const parts = [
    securityWrites(works, context),
    ...Object.values(context.world.balancers).map((balancer) => balancerWrites(balancer, works, context)),
  ];
  return {
    steps: [...ipSteps, ...parts.flatMap(({ steps }) => steps)],
    changes: parts.flatMap(({ changes }) => changes),
  };
}

function securityWrites(works: Work[], { world }: Context): Writes {
  const { securityGroup: group, settings } = world;
  const users = works.filter(({ secured }) => secured);
  const rewriters = hasFailed(group) && users.length > 0 ? answerable(users, works.slice(0, 1)) : [];
  const changes = [{ change: rewriteOf(settings.securityGroupId, group), works: rewriters }];
  const writers = new Set([...works.filter(({ due }) => due.securityEdits.length > 0), ...rewriters].filter(isActing));
  const shares = [...writers].map(({ tenant, due }) => ({ tenant, edits: due.securityEdits }));
  return { changes, steps: group && !isBusy(group) && shares.length > 0 ? [securityStep(shares, group, world)] : [] };
}

/** What differs in a load balancer as a whole, apart from its children. */
type Whole = { users: Work[]; doomed: boolean; tags: Tags | undefined; retagged: FieldChange[]; rewriters: Work[] };

function wholeOf(balancer: LiveBalancer, works: Work[], { world, holdings }: Context): Whole {
  const { id, resource } = balancer;
  const users = works.filter(({ balancers }) => balancers.includes(balancer));
  const doomed = holdings.doomed.has(balancer) && users.length > 0;
  const wanted = resource ? world.settings.tags : { ...world.settings.tags, [madeTag]: "services" };
  const tags = holdings.isOwned(id)
    ? mergeTags(resource?.tags, wanted, works[0]?.tenant.memory.tagNames)
    : resource?.tags;
  const retagged = doomed ? [] : tagChanges(resource?.tags, tags);
  const rewriters = hasFailed(resource) && users.length > 0 ? answerable(users, works.slice(0, 1)) : [];
  return { users, doomed, tags, retagged, rewriters };
}

function balancerWrites(balancer: LiveBalancer, works: Work[], context: Context): Writes {
  const { id, resource } = balancer;
  const whole = wholeOf(balancer, works, context);
  const { users, doomed, retagged, rewriters } = whole;
  const makers = users.filter(({ placement }) => !resource && placement?.balancer === balancer);
  const location = { path: "location", to: context.world.settings.location };
  const changes: Writes["changes"] = [
    { change: { action: "create", id, fields: [location, ...retagged] }, works: makers },
    { change: { action: "update", id, fields: retagged }, works: resource && retagged[0] ? works.slice(0, 1) : [] },
    { change: { action: "delete", id, fields: [] }, works: doomed ? users : [] },
    { change: rewriteOf(id, resource), works: rewriters },
  ];
  const step = isBusy(resource) ? undefined : nextStep(balancer, whole, works, context);
  return { changes, steps: step ? [step] : [] };
}

function nextStep(
  balancer: LiveBalancer,
  whole: Whole,
  works: Work[],
  { world, pools }: Context,
): ClusterStep | undefined {
  const { id, resource } = balancer;
  const { users, doomed, tags, retagged, rewriters } = whole;
  const cluster = works.slice(0, 1).find(isActing);
  // A write of members moves the load balancer's etag, so the two kinds take turns.
  const members = [...pools.values()].find((pool) => pool.balancer === balancer && pool.write)?.write;
  if (members && cluster && !hasFailed(resource) && !doomed) return writeStep(members, [cluster.tenant], id);

  const retagger = resource && retagged.length > 0 ? cluster : undefined;
  const isBare = doomed && balancer.children.size === 0;
  const forced = new Set([...rewriters, retagger, ...(isBare ? users : [])]);
  const shares = works.filter(isActing).map((work) => ({
    tenant: work.tenant,
    edits: work.due.balancerEdits.filter((edit) => edit.balancer === balancer),
    forced: forced.has(work),
  }));
  return balancerStep({ balancer, shares, tags: retagger || !resource ? tags : resource.tags, doomed }, world);
}
