// Joins the edits that are due into one write of a load balancer.
import { lastSegment } from "../../../arm/id.ts";
import type { Balancer, ChildKey, Children } from "../../../arm/network/balancer.ts";
import { mergeBalancer } from "../../../arm/network/merge.ts";
import { usersOf } from "../../../arm/network/references.ts";
import { refusals } from "../../../arm/network/refusals.ts";
import type { Tags } from "../../../arm/tags.ts";
import { type ClusterStep, writeStep } from "./steps.ts";
import type { Tenant } from "./tenant.ts";
import { type BalancerEdit, isRemoval } from "./work.ts";
import type { LiveBalancer, World } from "./world.ts";

/** `forced` asks for a write even without an edit. */
export type Share = { tenant: Tenant; edits: BalancerEdit[]; forced: boolean };

export type BalancerWrite = { balancer: LiveBalancer; shares: Share[]; tags: Tags | undefined; doomed: boolean };

export function balancerStep(
  { balancer, shares, tags, doomed }: BalancerWrite,
  { settings }: World,
): ClusterStep | undefined {
  const { id, resource } = balancer;
  const fresh = { name: lastSegment(id), location: settings.location, sku: { name: "Standard" }, properties: {} };
  const base: Balancer = { ...(resource ?? fresh), tags };
  let parts = shares.filter(({ edits, forced }) => forced || edits.length > 0);
  while (parts.length > 0) {
    const body = merged(base, parts);
    const tenants = parts.map(({ tenant }) => tenant);
    if (doomed && body.properties.frontendIPConfigurations?.length === 0) {
      return writeStep({ method: "DELETE", id, ifMatch: resource?.etag }, tenants);
    }
    const sound = withoutPremature(parts, body, base);
    if (!sound)
      return withFrontendClues(writeStep({ method: "PUT", id, body, ifMatch: resource?.etag }, tenants), parts);
    parts = sound.filter(({ edits, forced }) => forced || edits.length > 0);
  }
  return undefined;
}

function merged(base: Balancer, shares: Share[]): Balancer {
  const edits = shares.flatMap((share) => share.edits);
  const desired: Children = {};
  for (const { list, child } of edits.filter((edit) => !isRemoval(edit))) {
    desired[list] ??= [];
    desired[list].push(child);
  }
  return mergeBalancer(
    base,
    desired,
    edits.filter(isRemoval).map(({ key }) => key),
  );
}

/**
 * The plan as a whole is sound, but only a part of it is due. Takes out what leans on a part that is not: the removal
 * of something still in use, or a rule on a port that is still taken. Undefined if there is nothing of the kind.
 */
function withoutPremature(shares: Share[], body: Balancer, base: Balancer): Share[] | undefined {
  const removals = shares.flatMap(({ edits }) => edits.filter(isRemoval));
  const needed = new Set<ChildKey>(usersOf(body.properties).keys());
  const last = removals.find(({ list }) => list === "frontendIPConfigurations");
  if (last && body.properties.frontendIPConfigurations?.length === 0) needed.add(last.key);
  if (removals.some(({ key }) => needed.has(key))) {
    return shares.map((share) => ({
      ...share,
      edits: share.edits.filter((edit) => !isRemoval(edit) || !needed.has(edit.key)),
    }));
  }
  const put = new Set(shares.flatMap(({ edits }) => edits.flatMap((edit) => (isRemoval(edit) ? [] : edit.key))));
  const found = base.id === undefined ? [] : refusals(body);
  const blamed = new Set(
    found.map(({ child, other }) => [child, other].find((party) => party && put.has(party.key))?.key),
  );
  const sound = shares.filter(({ edits }) => !edits.some((edit) => !isRemoval(edit) && blamed.has(edit.key)));
  return sound.length < shares.length ? sound : undefined;
}

/** Azure's messages name a frontend by its address or its public IP as often as by its name. */
function withFrontendClues(step: ClusterStep, shares: Share[]): ClusterStep {
  for (const { tenant, edits } of shares) {
    const marks = edits.flatMap(
      ({ child: { properties } }) => properties.publicIPAddress?.id ?? properties.privateIPAddress ?? [],
    );
    step.clues?.[tenant.key]?.push(...marks.map(lastSegment));
  }
  return step;
}
