// Someone else with rights on the same resources, who adds things of their own and tampers with Trimtab's.
import { principals } from "../../infra/local/app-settings.ts";
import { groupId } from "../support/arm.ts";
import type { Chance } from "./chance.ts";
import { brief } from "./cloud.ts";
import { machineSeeds, pendingEndpoint } from "./machines.ts";
import { ids, pinnedIps } from "./manifests.ts";
import { sleep } from "./timeline.ts";

const location = "westeurope";

export const isForeign = ({ name }) => name.startsWith("theirs");
export const isForeignAddress = (address: string) => address.startsWith("10.1.12.");
export const membersOf = (pool) => pool.properties.loadBalancerBackendAddresses ?? [];

export function startForeignWriter({ cloud, trace, weather, broke, hooks, features }, dice: Chance) {
  /** What they have put where. `heavy` things must keep a load balancer from being deleted. */
  const additions = [];
  /** The `resourceGuid` of each load balancer that has ever held something heavy. */
  const shared = new Set();
  /** The load-balancing rules of Trimtab's that they have removed. */
  const removedRules = [];
  let made = 0;

  async function write(method: string, id: string, body?, etag?: string) {
    const headers = { authorization: `Bearer ${principals.stranger}`, "if-match": etag };
    const reply = await cloud.serve(method, `${id}?api-version=2025-05-01`, headers, JSON.stringify(body));
    trace(`foreign: ${method} ${brief(id)} ${reply.status} ${reply.body?.error?.message ?? ""}`);
    return reply.status < 300;
  }

  async function create(id: string, body = {}) {
    if (!(await write("PUT", id, { location, ...body }))) throw new Error(`${id} could not be made`);
    await sleep(1);
  }

  async function prepare() {
    for (const group of ["shop", "masters"]) await create(groupId(group));
    await create(ids.securityGroup);
    const subnet = { addressPrefixes: ["10.1.0.0/20", "fd00:1::/64"], networkSecurityGroup: { id: ids.securityGroup } };
    const addressSpace = { addressPrefixes: ["10.1.0.0/16", "fd00:1::/48"] };
    await create(ids.network, { properties: { addressSpace, subnets: [{ name: "nodes", properties: subnet }] } });
    const address = { sku: { name: "Standard" }, properties: { publicIPAllocationMethod: "Static" } };
    for (const name of [...pinnedIps, "theirs"]) await create(ids.publicIp(name), address);
    if (!features.nicPools) return;
    cloud.settings.grants.push({ scope: groupId("shop"), roles: ["nodes", "links"] });
    for (const { id, body } of machineSeeds) await create(id, body);
  }

  function save(resource) {
    for (const pool of resource.properties.backendAddressPools ?? []) delete pool.properties.backendIPConfigurations;
    return write("PUT", resource.id, resource, resource.etag);
  }

  /** Remembers how `find` sees the thing once Azure has taken it. */
  async function keep(resource, what: string, find, written, heavy = false) {
    if (!(await written)) return;
    const guid = resource.properties.resourceGuid;
    const look = (now) => JSON.stringify(find(now), lastingParts);
    const seen = look(cloud.get(resource.id));
    if (seen === undefined) return;
    additions.push({ id: resource.id, guid, what, look, seen, heavy });
    if (heavy) shared.add(guid);
    weather.count(`foreign ${what.split(" ")[0]}`);
  }

  function addChild(resource, list: string, properties) {
    const name = `theirs-${made}`;
    resource.properties[list] = [...(resource.properties[list] ?? []), { name, properties }];
    const find = (now) => now.properties[list]?.find((child) => child.name === name);
    return keep(resource, `child ${list}/${name}`, find, save(resource), true);
  }

  function addTag(resource) {
    const name = `theirs-${made}`;
    resource.tags = { ...resource.tags, [name]: "kept" };
    return keep(resource, `tag ${name}`, (now) => now.tags?.[name], save(resource));
  }

  function addUnknownField(resource) {
    const name = `futureField${made}`;
    resource.properties[name] = { kept: true };
    return keep(resource, `field ${name}`, (now) => now.properties[name], save(resource));
  }

  function addFrontend(balancer) {
    const isPublic = balancer.properties.frontendIPConfigurations[0].properties.publicIPAddress;
    const inSubnet = { subnet: { id: ids.subnet }, privateIPAllocationMethod: "Dynamic" };
    const source = isPublic ? { publicIPAddress: { id: ids.publicIp("theirs") } } : inSubnet;
    return addChild(balancer, "frontendIPConfigurations", source);
  }

  function addMember(balancer) {
    const pool = balancer.properties.backendAddressPools?.find(({ name }) => !name.endsWith("IPv6"));
    if (!pool || balancer.id.includes("/masters/")) return undefined;
    const name = `theirs-${made}`;
    const virtualNetwork = pool.properties.virtualNetwork ? undefined : { id: ids.network };
    const member = { name, properties: { ipAddress: `10.1.12.${made + 4}`, virtualNetwork } };
    const body = {
      name: pool.name,
      properties: { ...pool.properties, loadBalancerBackendAddresses: [...membersOf(pool), member] },
    };
    const find = (now) => now.properties.backendAddressPools?.flatMap(membersOf).find((one) => one.name === name);
    return keep(balancer, `member ${name}`, find, write("PUT", pool.id, body, balancer.etag), true);
  }

  function addSecurityRule(group) {
    const taken = group.properties.securityRules.map(({ properties }) => properties.priority);
    // The very priority that Trimtab would take next.
    let priority = 500;
    while (taken.includes(priority)) priority++;
    const anywhere = { sourceAddressPrefix: "*", sourcePortRange: "*", destinationAddressPrefix: "*" };
    const rule = { priority, direction: "Inbound", access: "Allow", protocol: "Tcp", destinationPortRange: "9" };
    return addChild(group, "securityRules", { ...anywhere, ...rule });
  }

  async function tamper(resource, list: string, change) {
    const children = resource.properties[list] ?? [];
    const child = dice.pick(children.filter((one) => !isForeign(one)));
    if (!child) return;
    if (change) Object.assign(child.properties, change);
    else children.splice(children.indexOf(child), 1);
    weather.count("drift");
    if (!(await save(resource))) return;
    if (!change && list === "loadBalancingRules") removedRules.push(child);
    hooks.tampered?.(resource.id, child.name);
  }

  function destroy(balancer) {
    if (shared.has(balancer.properties.resourceGuid)) return undefined;
    weather.count("drift");
    return write("DELETE", balancer.id);
  }

  function connect(link) {
    const { id, body } = pendingEndpoint(`theirs-${made}`, link.id);
    weather.count("foreign endpoint");
    return write("PUT", id, body);
  }

  const edits = {
    loadBalancers: [
      ...[addTag, addUnknownField, addFrontend, addMember, destroy],
      (balancer) => addChild(balancer, "probes", { protocol: "Tcp", port: 9000 + made }),
      (balancer) => tamper(balancer, "loadBalancingRules"),
      (balancer) => tamper(balancer, "loadBalancingRules", { idleTimeoutInMinutes: 17 }),
      (balancer) => tamper(balancer, "probes", { port: 8000 + made }),
    ],
    networkSecurityGroups: [
      ...[addTag, addUnknownField, addSecurityRule, addSecurityRule],
      (group) => tamper(group, "securityRules"),
      (group) => tamper(group, "securityRules", { access: "Deny" }),
    ],
    publicIPAddresses: [addTag],
    ...(features.nicPools && { networkInterfaces: [addTag] }),
    ...(features.privateLink && { privateLinkServices: [addTag, connect, connect] }),
  };

  function act() {
    const type = dice.pick(["loadBalancers", ...Object.keys(edits)]);
    const resource = dice.pick(cloud.all().filter(({ id }) => id.split("/").at(-2) === type));
    if (!resource || resource.properties.provisioningState === "Deleting") return;
    made++;
    const inShop = resource.id.includes("/shop/");
    dice.pick(inShop ? edits[type] : [addTag, addUnknownField])(cloud.get(resource.id));
  }

  cloud.ambush = (id) => {
    const resource = /\/(loadBalancers|networkSecurityGroups)\/[^/]+$/.test(id) && cloud.get(id);
    made++;
    return resource && addTag(resource);
  };

  // Where ARM ignores `If-None-Match`, nothing can keep a creating PUT from replacing what was made just before it.
  hooks.replaced = (before) => {
    const now = cloud.get(before.id);
    for (const addition of additions.filter(({ id }) => id === before.id)) {
      if (addition.look(before) !== addition.seen || addition.look(now) === addition.seen) continue;
      addition.isExcused = true;
      weather.count("loss excused");
    }
  };

  function checkSurvivors() {
    for (const { id, guid, what, look, seen, heavy } of additions.filter(({ isExcused }) => !isExcused)) {
      const resource = cloud.get(id);
      const stands = resource?.properties.resourceGuid === guid;
      if (stands ? look(resource) !== seen : heavy) {
        broke(
          "other people's things survive",
          `${brief(id)} had the ${what}, ${seen}; now ${stands && look(resource)}`,
        );
      }
    }
  }

  return {
    prepare,
    create,
    act,
    checkSurvivors,
    removedRules,
    hasShared: (resource) => shared.has(resource?.properties.resourceGuid),
  };
}

/** Leaves out what every write moves: etags, states and the order of fields. */
function lastingParts(key: string, value) {
  if (key === "etag" || key === "provisioningState") return undefined;
  return value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;
}
