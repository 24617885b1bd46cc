// A Cluster's node list, which is the one part of a Cluster that its bridge may read and write.
import * as z from "zod";
import { nodesAnnotation } from "../kinds/cluster/index.ts";
import type { Node } from "../kinds/cluster/schema.ts";
import { clusterSettings } from "../kinds/cluster/settings.ts";
import type { ObjectRef } from "../model/contract.ts";
import { sameJson } from "../model/json.ts";
import { annotationOf, type Manifest } from "../model/manifest.ts";
import { once } from "../model/once.ts";
import { RequestError } from "../model/request-error.ts";
import { liveEntry, missing } from "../service/requests/read.ts";
import { submit } from "../service/requests/submit.ts";
import type { Intent } from "../store/records.ts";
import type { Entry } from "../store/scopes.ts";
import { refusal } from "./errors.ts";
import { type NodeList, sameNodes } from "./node-list.ts";
import { type Answer, bodyOf, type Call, ok, type Route } from "./route.ts";

const path = "/v1/clusters/{cluster}/nodes";
const attempts = 8;
const raced = "raced";

const nodesBody = once(() =>
  z.strictObject({
    nodes: z
      .array(z.strictObject({ name: z.string(), address: z.string() }))
      .min(1, "an empty list would empty the pools; give at least one node"),
    // What GET answers can be sent back.
    bridged: z.boolean().optional(),
    generation: z.number().optional(),
  }),
);

export const nodeRoutes: Route[] = [
  {
    method: "GET",
    path,
    summary: "Read a Cluster's nodes",
    role: "viewer",
    bridge: true,
    answer: "NodeList",
    handle: readNodes,
  },
  {
    method: "PUT",
    path,
    summary: "Replace a Cluster's nodes, and nothing else of it",
    role: "operator",
    bridge: true,
    body: nodesBody,
    answer: "NodeList",
    accepts: true,
    handle: writeNodes,
  },
];

export async function storedCluster({ runtime, params }: Call): Promise<Intent & { object: Manifest }> {
  const ref = { kind: "Cluster", name: params.cluster ?? "" };
  const intent = (await liveEntry(runtime, ref)).intent.value;
  if (!intent.object) throw missing(ref);
  return { ...intent, object: intent.object };
}

function nodeListOf({ object, generation }: Intent): NodeList {
  const bridged = annotationOf(object, nodesAnnotation) === "bridge";
  return { nodes: clusterSettings(object).nodes, bridged, generation };
}

async function readNodes(call: Call): Promise<Answer> {
  return ok(nodeListOf(await storedCluster(call)));
}

async function writeNodes(call: Call): Promise<Answer> {
  const given = (await bodyOf(call, nodesBody())).nodes;
  for (let attempt = 0; attempt < attempts; attempt++) {
    const answer = await tryToWrite(call, given);
    if (answer) return answer;
  }
  throw new RequestError(409, "the Cluster keeps being changed by others; send the nodes again");
}

/** Undefined if the Cluster changed between reading and writing it. */
async function tryToWrite(call: Call, nodes: Node[]): Promise<Answer | undefined> {
  const before = await storedCluster(call);
  if (before.deletion) throw new RequestError(409, "the Cluster is being deleted, so its nodes stay as they are");
  const current = nodeListOf(before);
  if (current.bridged && sameNodes(current.nodes, nodes)) return { status: 202, body: current };

  const { metadata, spec } = before.object;
  const annotations = { ...metadata.annotations, [nodesAnnotation]: "bridge" };
  const edited = { ...before.object, metadata: { ...metadata, annotations }, spec: { ...spec, nodes } };
  const results = await submit(call.runtime, [edited], {
    verb: "apply",
    who: call.caller.name,
    routine: true,
    // Ranked just after the request that it amends, so that it overtakes no edit of the Cluster that is on its way.
    order: { ...before.order, time: before.order.time + 1 },
    guard: (_ref: ObjectRef, now: Entry | undefined) => {
      const isAsRead = now?.intent.value.stamp === before.stamp && sameJson(now.intent.value.order, before.order);
      return isAsRead ? undefined : { field: "", reason: raced, message: raced };
    },
  });
  const [result] = results;
  if (result?.causes.some(({ reason }) => reason === raced)) return undefined;
  if (!result?.allowed) return refusal(422, results);
  return { status: 202, body: { nodes, bridged: true, generation: result.generation } };
}
