// The routes that only a Cluster has. Their handlers are loaded on first use.
import * as z from "zod";
import { once } from "../../../model/once.ts";
import type { Endpoint } from "../../endpoint.ts";

const nodesPath = "/v1/clusters/{cluster}/nodes";

const nodesBody = once(() =>
  z.strictObject({
    nodes: z
      .array(z.strictObject({ name: z.string(), address: z.string(), providerID: z.string().optional() }))
      .min(1, "an empty list would empty the pools; give at least one node"),
    // What GET answers can be sent back.
    bridged: z.boolean().optional(),
    generation: z.number().optional(),
  }),
);

const handBackBody = once(() => z.strictObject({ uids: z.array(z.string().min(1)) }));

export const endpoints: Endpoint[] = [
  {
    method: "GET",
    path: nodesPath,
    summary: "Read a Cluster's nodes",
    role: "viewer",
    bridge: true,
    response: "NodeList",
    handle: async (request) => (await import("./nodes.ts")).readNodes(request),
  },
  {
    method: "PUT",
    path: nodesPath,
    summary: "Replace a Cluster's nodes, and nothing else of it",
    role: "operator",
    bridge: "configured",
    body: nodesBody,
    response: "NodeList",
    accepts: true,
    handle: async (request) => (await import("./nodes.ts")).writeNodes(request, await request.body(nodesBody())),
  },
  {
    method: "GET",
    path: "/v1/clusters/{cluster}/snapshot",
    summary: "Read a Cluster's nodes and all its Services, in one answer",
    role: "viewer",
    bridge: true,
    response: "ClusterSnapshot",
    handle: async (request) => (await import("./snapshot.ts")).readSnapshot(request),
  },
  {
    method: "GET",
    path: "/v1/clusters/{cluster}/bridge",
    summary: "Download the bridge that Trimtab installs on a Cluster's masters",
    role: "viewer",
    bridge: true,
    response: "BridgeBundle",
    handle: async (request) => (await import("../bridge/assets.ts")).serveBundle(request),
  },
  {
    method: "POST",
    path: "/v1/audit",
    summary: "Compare a Cluster and all the Services of its cluster with Azure, and store nothing",
    role: "viewer",
    body: "manifests",
    response: "AuditReport",
    handle: async (request) => (await import("./migration.ts")).auditObjects(request),
  },
  {
    method: "POST",
    path: "/v1/clusters/{cluster}/hand-back",
    summary: "Rewrite the security rules of orphaned Services as the Azure provider's",
    role: "operator",
    body: handBackBody,
    response: "HandBack",
    handle: async (request) => (await import("./migration.ts")).handBack(request, await request.body(handBackBody())),
  },
];
