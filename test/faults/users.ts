// The people and systems that send requests, and the model of what they have been promised.
import { queues } from "../../shared/model/settings.ts";
import type { Chance } from "./chance.ts";
import { aCluster, aLoadBalancer, aMasterPool, aService, ids, serviceChoices } from "./manifests.ts";
import { sleep } from "./timeline.ts";

export function startUsers(world, dice: Chance) {
  const { broker, cloud, trace } = world;
  let serial = 0;
  let masters = 1;
  const subject = (kind, name, path, draw) => ({ kind, name, path, draw, requests: [], seenReady: [], calling: false });
  const addressOf = (name) => cloud.get(ids.publicIp(name)).properties.ipAddress;

  function service(index: number) {
    let choices = {};
    return subject("Service", `s${index}`, `/v1/clusters/shop/services/default/s${index}`, () => {
      choices = serviceChoices(dice, choices);
      return aService(index, choices, addressOf);
    });
  }
  const cluster = subject("Cluster", "shop", "/v1/clusters/shop", () => aCluster(dice));
  const services = Array.from({ length: dice.between(1, 5) }, (_, index) => service(index));
  const balancer = subject("LoadBalancer", "edge", "/v1/loadbalancers/edge", () => aLoadBalancer(dice));
  const pool = subject("MasterPool", "masters", "/v1/masterpools/masters", () => {
    if (dice.odds(0.25)) masters = 3;
    return aMasterPool(dice, masters);
  });
  const cast = dice.pick([
    [cluster, ...services, ...services],
    [cluster, ...services, ...services],
    [cluster, ...services, balancer],
    [balancer],
    [pool, pool, cluster, services[0]],
  ]);

  /** The label tells which request a stored object came from. */
  function version(of) {
    const object = of.draw();
    object.metadata.labels = { serial: String(++serial) };
    return { of, object };
  }

  function note({ of, object }, verb, more) {
    const request = { verb, object, time: Date.now(), verdict: "unknown", ...more };
    of.requests.push(request);
    trace(
      `user: ${verb} ${of.name} ${more.id ?? "by HTTP"} #${object.metadata.labels?.serial}`,
      JSON.stringify(object),
    );
    return request;
  }
  const listOf = (parts) => ({ apiVersion: "v1", kind: "List", items: parts.map(({ object }) => object) });

  function byQueue(verb, parts) {
    const id = `request-${++serial}`;
    const body = { specversion: "1.0", source: "users", id, type: `trimtab.${verb}`, data: listOf(parts) };
    for (const part of parts) note(part, verb, { id });
    const onRace = () => parts.map((part) => note(part, verb, {}));
    broker.send(queues.requests, { body, onRace });
  }

  /** A caller that gets no answer may give up, and then cannot know what was stored. */
  async function byHttp(verb, parts) {
    const [{ of, object }] = parts;
    const { uid } = object.metadata;
    for (const part of parts) part.of.calling = true;
    for (let tries = dice.pick([1, 5]); tries > 0; tries--) {
      const requests = parts.map((part) => note(part, verb, {}));
      const reply = await (verb === "apply"
        ? world.http("POST", "/v1/apply?partial=true", listOf(parts))
        : world.http("DELETE", of.path + (uid ? `?uid=${uid}` : "")));
      trace(`user: ${verb} ${of.name} answered ${reply?.status}`, JSON.stringify(reply?.body));
      if (reply && reply.status < 500) {
        for (const [index, request] of requests.entries()) request.verdict = verdictIn(reply, index);
        break;
      }
      await sleep(dice.between(100, 2000));
    }
    for (const part of parts) part.of.calling = false;
  }

  function removal(of) {
    const uids = of.requests.flatMap(({ object }) => object.metadata.uid ?? []);
    const uid = dice.pick([undefined, uids.at(-1), uids.at(-1), dice.pick(uids)]);
    const inCluster = of.kind === "Service" && {
      namespace: "default",
      uid,
      annotations: { "trimtab/cluster": "shop" },
    };
    const apiVersion = inCluster ? "v1" : "trimtab/v1";
    return { of, object: { apiVersion, kind: of.kind, metadata: { name: of.name, ...inCluster } } };
  }

  async function look(of) {
    const { status, metadata } = (await world.http("GET", of.path))?.body ?? {};
    const isReady = status?.conditions.some(({ type, status }) => type === "Ready" && status === "True");
    if (isReady) of.seenReady.push(Number(metadata.labels.serial));
  }

  function act() {
    const free = cast.filter(({ calling }) => !calling);
    const of = dice.pick(free);
    if (!of) return;
    const send = dice.pick([byQueue, byHttp]);
    look(of);
    if (dice.odds(of === pool ? 0.15 : 0.28)) return void send("delete", [removal(of)]);
    const others = dice.odds(0.25) ? dice.some(free) : [];
    const needsCluster = of.kind === "Service" && !cluster.calling && cluster.requests.at(-1)?.verb !== "apply";
    send("apply", [...new Set([of, ...others, ...(needsCluster ? [cluster] : [])])].map(version));
  }

  /** Children go before their Cluster. */
  async function deleteAll() {
    for (const of of [...services, cluster, balancer, pool].filter(({ requests }) => requests.length > 0)) {
      await byHttp("delete", [{ of, object: { metadata: {} } }]);
      await sleep(1);
    }
  }

  return { subjects: [...new Set(cast)], act, deleteAll };
}

/** To delete what is not there is accepted too: it must outrank an earlier apply that is still on its way. */
function verdictIn({ status, body }, index: number) {
  return (body.results?.[index].allowed ?? (status === 202 || status === 404)) ? "accepted" : "refused";
}

/**
 * Takes one object's requests in the order in which they were sent, and gives each version that may now be in force.
 * `undefined` stands for no object. There are several only where a sender never learnt what became of a request.
 */
export function possibleVersions({ requests }, verdictOf) {
  let possible = new Set([undefined]);
  for (const request of requests) {
    const { verb, object } = request;
    const { uid } = object.metadata;
    const verdict = verdictOf(request);
    if (verdict === "refused") continue;
    const next = [...possible].map((current) => {
      if (verb === "apply") return object;
      return uid === undefined || uid === current?.metadata.uid ? undefined : current;
    });
    possible = new Set(verdict === "accepted" ? next : [...possible, ...next]);
  }
  return [...possible];
}
