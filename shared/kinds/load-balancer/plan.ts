import type { Write } from "../../arm/azure.ts";
import type { Balancer } from "../../arm/network/balancer.ts";
import { isBusy, provisioningState } from "../../arm/provisioning.ts";
import type { Member, Outcome, Plan, Scope, Step } from "../../graph/controller.ts";
import { unique } from "../../model/collections.ts";
import { statusOf, trackAddresses } from "./addresses.ts";
import { type Course, converge, type Situation } from "./converge.ts";
import { balancerId, desiredBalancer, specOf } from "./desired.ts";
import { explain, mismatch } from "./obstacles.ts";
import { emptyMemory, guidOf, isOurs, keysOf, type Memory } from "./ownership.ts";
import { remove } from "./removal.ts";
import type { LoadBalancer } from "./schema.ts";

export type Observed = { balancer?: Balancer; addresses: Memory["addresses"] };

export type BalancerStep = Step & { write: Write; creates: boolean };

type BalancerPlan = Plan<Memory, BalancerStep>;

const busyWaitMs = 2000;

export function plan(scope: Scope<Memory>, observed: Observed): BalancerPlan {
  const { root: member } = scope;
  const { balancer } = observed;
  const id = balancerId(member.object);
  const idle = (outcome: Outcome, claims: string[] = []): BalancerPlan => ({
    outcomes: new Map([[member.key, outcome]]),
    steps: [],
    memory: new Map(),
    claims,
  });
  const holder = scope.claimedElsewhere.get(id.toLowerCase());
  const ours = balancer !== undefined && isOurs(scope, balancer);
  if (member.goal === "orphaned" || (member.goal === "absent" && (!ours || holder))) {
    return idle({ state: "gone", changes: [] });
  }

  // What was owned in an earlier load balancer of this name says nothing of someone else's.
  const owned = new Set(ours || !balancer ? member.memory?.owned : []);
  const situation = { id, member, observed: balancer, owned };
  const why = holder ? claimed(holder) : balancer && !ours && refusalToAdopt(member, balancer);
  if (why) {
    const { changes, foreign } = converge(situation, member.object as LoadBalancer);
    const adoptable = why.reason === "NotOwned" && changes.length === 0;
    return idle({ state: "blocked", ...why, changes, foreign, adoptable }, holder ? [id] : []);
  }
  return follow(situation, courseOf(situation), observed);
}

function claimed(holder: string): Partial<Outcome> {
  const message = `${holder} already manages this load balancer; use another name, or orphan that object first`;
  return { reason: "ClaimedElsewhere", field: "spec.name", message };
}

function refusalToAdopt(member: Member<Memory>, balancer: Balancer): Partial<Outcome> | undefined {
  const unlike = mismatch(desiredBalancer(member.object as LoadBalancer), balancer);
  if (member.adopt || unlike) return unlike;
  const what =
    member.memory?.guid === undefined
      ? "a load balancer of this name already exists, and Trimtab did not create it"
      : "someone has deleted the load balancer and made another of its name";
  return { reason: "NotOwned", field: "metadata.name", message: `${what}; apply with --adopt to take it over` };
}

function courseOf(situation: Situation): Course {
  const { member, observed } = situation;
  if (member.goal === "absent" && observed) return remove({ ...situation, observed });
  if (!member.refused) return converge(situation, member.object as LoadBalancer);
  if (member.lastGood) {
    const lastGood = member.lastGood as LoadBalancer;
    const prune = lastGood.spec.prune && specOf(member.object).prune;
    return converge(situation, { ...lastGood, spec: { ...lastGood.spec, prune } });
  }
  const message = "Azure refused this spec; correct it and apply again";
  const obstacles = [{ reason: "Refused", field: "spec", message, keys: [] }];
  return { ...converge(situation, member.object as LoadBalancer), next: undefined, obstacles };
}

function follow(situation: Situation, course: Course, observed: Observed): BalancerPlan {
  const { id, member, observed: balancer, owned } = situation;
  const busy = isBusy(balancer);
  const next = busy || member.frozen ? undefined : course.next;
  const creates = next !== undefined && !balancer;
  const { addresses, notices } = trackAddresses(member, balancer, observed.addresses);
  const present = new Set(keysOf(balancer));
  const added = next?.keys.filter((key) => !present.has(key)) ?? [];
  // A running operation may yet add what is not there now.
  const keys = creates ? added : [...course.owned, ...added, ...(busy ? owned : [])];
  const memory: Memory = {
    ...(balancer ? { guid: guidOf(balancer) } : pastOf(member.memory, creates ? next.write : undefined)),
    owned: unique(keys).sort(),
    addresses,
  };
  const { changes, foreign, remark } = course;
  if (remark) notices.push(remark);
  const status = statusOf(id, member, balancer, addresses);
  const outcome: Outcome = { changes, foreign, notices, status, ...stateOf(situation, course) };
  return {
    outcomes: new Map([[member.key, outcome]]),
    steps: next ? [{ id, members: [member.key], write: next.write, creates }] : [],
    memory: new Map([[member.key, memory]]),
    claims: outcome.state === "gone" ? [] : [id],
    ...(busy && { waitMs: busyWaitMs }),
  };
}

/** How a load balancer that is missing now will be known, should it turn up. */
function pastOf(memory: Memory = emptyMemory, creation: Write | undefined): Pick<Memory, "guid" | "creating"> {
  const sent = (creation?.body as Balancer | undefined)?.properties.frontendIPConfigurations;
  return { guid: memory.guid, creating: sent ?? memory.creating };
}

function stateOf(
  { member, observed }: Situation,
  { next, obstacles, foreign, remark }: Course,
): Omit<Outcome, "changes"> {
  if (isBusy(observed)) {
    const message = `waiting for Azure: the load balancer is ${provisioningState(observed)}`;
    return { state: "progressing", reason: "Provisioning", message };
  }
  const deleting = member.goal === "absent";
  const [obstacle] = obstacles;
  if (obstacle && (!next || member.frozen)) {
    const why = explain(obstacles);
    const message = deleting ? `not deleted yet: ${why}. To leave the rest as it is, delete with --orphan` : why;
    return { state: "blocked", reason: obstacle.reason, field: obstacle.field, message };
  }
  if (next) return { state: "progressing", reason: deleting ? "Deleting" : observed ? "Updating" : "Creating" };
  if (!deleting) return remark ? { state: "ready", reason: "LeftInUse", message: remark } : { state: "ready" };
  const message = `the load balancer stays, because it holds what is someone else's: ${foreign.slice(0, 5).join(", ")}`;
  return { state: "gone", message, notices: [message] };
}
