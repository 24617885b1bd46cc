// What requests cost the host, from the usual size to past each limit.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { limits as readerLimits } from "../../shared/model/manifests/limits.ts";
import { balancerWithRules, faulty, growing, many, nodes, ports } from "../support/large.ts";
import { aModel } from "../support/masters.ts";
import { listOf } from "../support/objects.ts";
import type { TestStack } from "../support/stack.ts";
import { aReview, aService, aShuffleService, azureAnnotation } from "../support/validation.ts";
import { newCluster } from "./clusters.ts";
import { count, duration, type Figure, median, peakMegabytes, range, times, withStack } from "./measure.ts";

const refusalMs = 200;
const mostMegabytes = 512;

type Call = { path: string; body: string; method?: string };

const post = (path: string, body: unknown): Call => ({
  path,
  body: typeof body === "string" ? body : JSON.stringify(body),
});
const validate = (body: unknown) => post("/v1/validate", body);
const admit = (object: object, request = {}) => post("/v1/admit", aReview(object, request));

/** The time that the host's main thread has run. Other programs on the machine add little to it. Only Linux says. */
const threadMs = (stack: TestStack) =>
  Number(readFileSync(`/proc/${stack.env.hostPid}/schedstat`, "utf8").split(" ")[0]) / 1e6;

async function send(stack: TestStack, { path, body, method = "POST" }: Call) {
  const before = threadMs(stack);
  const reply = await stack.api(method, path, body, path === "/v1/admit" ? { token: null } : {});
  if (reply.status >= 500) throw new Error(`${path} answered ${reply.status}: ${stack.hostLog().slice(-1000)}`);
  const verdicts = reply.body?.results ?? [reply.body?.response ?? { allowed: true }];
  const refused = reply.status >= 400 || verdicts.some(({ allowed }) => !allowed);
  return { ms: threadMs(stack) - before, refused, kilobytes: JSON.stringify(reply.body).length / 1000 };
}

/** The median of some runs. A call that should be refused and is not, or the other way round, is no measurement. */
async function cost(stack: TestStack, call: Call, refused: boolean | undefined, runs = 5) {
  const costs = [];
  for (const _ of range(runs)) costs.push(await send(stack, call));
  if (refused !== undefined && costs[0].refused !== refused) {
    throw new Error(`${call.path} ${refused ? "accepted" : "refused"} ${call.body.slice(0, 300)}`);
  }
  return { ms: median(costs.map(({ ms }) => ms)), kilobytes: costs[0].kilobytes };
}

/** So that the peak of memory is one row's alone. */
async function freshHost(stack: TestStack): Promise<void> {
  await stack.killHost();
  await send(stack, validate(aService()));
  await send(stack, admit(aService()));
  // The host loads its other triggers after its first answer.
  await sleep(500);
}

async function growthOf(stack: TestStack, { what, usual, limit, most = limit, make }): Promise<Figure> {
  await freshHost(stack);
  const msAt = async (size: number) => (await cost(stack, validate(make(size)), size > most)).ms;
  const [usualMs, tenfoldMs, mostMs] = [await msAt(usual), await msAt(10 * usual), await msAt(most)];
  const pastMs = await msAt(limit + 1);
  const megabytes = peakMegabytes(stack);
  const growth = mostMs / most / (tenfoldMs / (10 * usual));
  return {
    work: `Validate ${count(usual)}, ${count(10 * usual)} and ${count(most)} ${what}`,
    trimtab: [usualMs, tenfoldMs, mostMs].map(duration).join(", "),
    beside: `${duration(pastMs)} to refuse ${count(limit + 1)}`,
    result: `${times(growth)} for each, ${count(megabytes)} MB`,
    target: `at most 2×, ${refusalMs} ms to refuse`,
    met: growth <= 2 && pastMs < refusalMs && megabytes < mostMegabytes,
    values: { usualMs, tenfoldMs, mostMs, pastMs, megabytes },
  };
}

const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
const withExtra = (call: Call, extra: string) => ({ ...call, body: call.body.replace('"EXTRA"', extra) });
const listed = (length: number) => aService({ [azureAnnotation("allowed-ip-ranges")]: "x,".repeat(length) });
const badRanges = (length: number) => aService({}, { loadBalancerSourceRanges: many(length, () => "x") });
const extra = admit(aShuffleService({ affinity: "EXTRA" }));
const nodeList = (length: number) => ({ ...post("/v1/clusters/c/nodes", { nodes: nodes(length) }), method: "PUT" });

const pastLimits: Record<string, () => Call> = {
  "Admit 125,000 ranges in an annotation": () => admit(listed(125_000)),
  "Admit 900,000 source ranges, in both objects": () => admit(badRanges(900_001), { oldObject: badRanges(900_000) }),
  "Admit a map of 500,000 entries": () => withExtra(extra, `{${many(500_000, (at) => `"k${at}":1`)}}`),
  "Admit lists nested 3,000,000 deep": () => withExtra(extra, nested(3_000_000)),
  "Admit 7 MiB and a byte": () => post("/v1/admit", " ".repeat(7 * 2 ** 20 + 1)),
  "Validate an annotation of 8 MB": () => validate(listed(4_000_000)),
  "Validate 900,000 source ranges": () => validate(badRanges(900_000)),
  "Validate a byte past the reader's limit": () => validate(" ".repeat(readerLimits.bytes + 1)),
  "Validate a value past the reader's limit, in JSON": () => validate({ a: many(readerLimits.values, () => 1) }),
  "Validate a value past the reader's limit, in YAML": () => validate(`a:\n${"- 1\n".repeat(readerLimits.values)}`),
  "Validate a level past the reader's limit": () => validate(`{"a":${nested(readerLimits.depth)}}`),
  "Validate a document past the reader's limit": () => validate("a: 1\n---\n".repeat(readerLimits.documents + 1)),
  "Store 10,001 node addresses": () => nodeList(10_001),
  "Suspend with a reason of 64 KiB": () => post("/v1/suspend", { reason: "x".repeat(64 * 1024) }),
};

async function refusalOf(stack: TestStack, work: string, call: Call, mostMs: number): Promise<Figure> {
  await freshHost(stack);
  const { ms, kilobytes } = await cost(stack, call, mostMs === refusalMs ? true : undefined, 3);
  const megabytes = peakMegabytes(stack);
  return {
    work,
    trimtab: duration(ms),
    beside: "",
    result: `${count(Math.ceil(kilobytes))} KB answer, ${count(megabytes)} MB`,
    target: `under ${duration(mostMs)}`,
    met: ms < mostMs && kilobytes < 200 && megabytes < mostMegabytes,
    values: { ms, kilobytes, megabytes },
  };
}

export function limits(): Promise<Figure[]> {
  return withStack(async (stack) => {
    const figures: Figure[] = [];
    for (const row of growing) figures.push(await growthOf(stack, row));
    for (const [work, call] of Object.entries(pastLimits))
      figures.push(await refusalOf(stack, work, call(), refusalMs));
    for (const [what, make] of Object.entries(faulty)) {
      figures.push(await refusalOf(stack, `Validate ${what}`, validate(make()), 1000));
    }
    return figures;
  });
}

/** Asks the webhook again and again while `work` runs. The host's time during the slowest call is the longest hold. */
async function longestHoldMs(stack: TestStack, work: Promise<unknown>): Promise<number> {
  let [longest, running] = [0, true];
  const stopped = work.finally(() => {
    running = false;
  });
  const probe = async () => {
    while (running) longest = Math.max(longest, (await send(stack, admit(aService()))).ms);
  };
  await Promise.all([stopped, probe()]);
  return longest;
}

async function crowdOf(stack: TestStack, work: string, call: Call, mostHoldMs?: number): Promise<Figure> {
  await freshHost(stack);
  const { ms, kilobytes } = await send(stack, call);
  const megabytes = peakMegabytes(stack);
  const holdMs = await longestHoldMs(stack, send(stack, call));
  const most = mostHoldMs ?? 5000;
  return {
    work,
    trimtab: duration(ms),
    beside: `admission waits up to ${duration(holdMs)}`,
    result: `${count(Math.ceil(kilobytes))} KB answer, ${count(megabytes)} MB`,
    target: `a wait under ${duration(most)}`,
    met: holdMs < most,
    values: { ms, holdMs, kilobytes, megabytes },
  };
}

/** Many objects in one request. Writes are off, so that no reconciler's work is counted. */
export function crowds(): Promise<Figure[]> {
  return withStack(
    async (stack) => {
      await stack.arm.seedNetwork("shop");
      const [cluster, ...services] = await newCluster(stack, "crowd", 10_000);
      const first = (length: number, spec = {}) =>
        listOf(cluster, ...services.slice(0, length).map((one) => ({ ...one, spec: { ...one.spec, ...spec } })));
      const widest = first(66, { ports: ports(300), ipFamilies: ["IPv4", "IPv6"] });
      const balancers = many(40, (at) => ({ ...balancerWithRules(1500), metadata: { name: `lb${at}` } }));
      const rows: [string, Call, number?][] = [
        ["Validate 100 Services", validate(first(100)), 250],
        ["Validate 1,000 Services", validate(first(1000)), 250],
        ["Validate 10,000 Services", validate(first(10_000))],
        ["Validate 20,000 empty objects", validate(many(20_000, () => ({})))],
        ["Validate 49 Services of 10,000 bad ranges", validate(many(49, () => badRanges(10_000)))],
        ["Render 66 dual-stack Services of 300 ports", post("/v1/render", widest)],
        ["Diff the same", post("/v1/diff", widest)],
        [
          "Render 200 ApiModels",
          post(
            "/v1/render",
            many(200, () => aModel()),
          ),
        ],
        ["Render 40 LoadBalancers of 1,500 rules", post("/v1/render", balancers)],
        ["Diff the same", post("/v1/diff", balancers)],
        ["Diff 1,000 Services", post("/v1/diff", first(1000)), 250],
        ["Diff 10,000 Services", post("/v1/diff", first(10_000))],
        ["Apply 1,000 Services", post("/v1/apply", first(1000)), 250],
      ];
      const figures: Figure[] = [];
      for (const [work, call, mostHoldMs] of rows) figures.push(await crowdOf(stack, work, call, mostHoldMs));
      return figures;
    },
    { "AzureWebJobs.reconcile.Disabled": "true" },
  );
}
