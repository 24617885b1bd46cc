// Promises 9 and 12 for MasterPools and LoadBalancers: a slip in a field that restricts access, or keeps an address or
// a disk, is refused or fails closed.
import * as fc from "fast-check";
import { masterTemplate, validate } from "../../shared/index.ts";
import { loadBalancer } from "../../shared/kinds/load-balancer/index.ts";
import { masterPool } from "../../shared/kinds/master-pool/index.ts";
import { networkId } from "../support/arm.ts";
import { aBalancer } from "../support/load-balancers.ts";
import { aPool } from "../support/masters.ts";

const subnetId = networkId("shop", "virtualNetworks/vnet/subnets/nodes");
const at = (object, path) => path.reduce((inner, key) => inner?.[key], object);

/** The paths of all the maps in an object, but for those whose names are the user's own words. */
function mapsIn(value, path = []) {
  if (typeof value !== "object" || value === null || (path[0] === "metadata" && path.length > 1)) return [];
  const inner = Object.entries(value).flatMap(([key, one]) => mapsIn(one, [...path, key]));
  return Array.isArray(value) ? inner : [path, ...inner];
}

function misspelt(name, place, kind) {
  const [before, one, after] = [
    name.slice(0, place % name.length),
    name[place % name.length],
    name.slice((place % name.length) + 1),
  ];
  return before + ["", one + one, "q", `_${one}`][kind % 4] + after;
}

/** Each takes the map that holds the field, the field's name, two random numbers, and the whole object. */
const slips = {
  misspelt: (map, name, [a, b]) => Object.assign(map, { [misspelt(name, a, b)]: take(map, name) }),
  "in another case": (map, name, [a]) =>
    Object.assign(map, { [a % 2 ? name.toUpperCase() : name.toLowerCase()]: take(map, name) }),
  emptied: (map, name, [a]) => Object.assign(map, { [name]: ["", " ", [], {}][a % 4] }),
  nulled: (map, name) => Object.assign(map, { [name]: null }),
  misplaced(map, name, [a], object) {
    const value = take(map, name);
    const others = mapsIn(object).filter((path) => at(object, path) !== map);
    at(object, others[a % others.length])[name] = value;
  },
  "left out": (map, name) => take(map, name),
};

function take(map, name) {
  const value = map[name];
  delete map[name];
  return value;
}

/** Calls `judge` with each slipped object that is allowed, as a new object and as an edit of `original`. */
function forEachSlip(original, path, judge) {
  const numbers = fc.tuple(fc.nat(999), fc.nat(999));
  for (const [slip, make] of Object.entries(slips)) {
    const holds = fc.property(numbers, (drawn) => {
      const object = structuredClone(original);
      make(at(object, path.slice(0, -1)), path.at(-1), drawn, object);
      // A new object that lacks the field is no slip that anyone could see.
      for (const oldObject of slip === "left out" ? [original] : [undefined, original]) {
        const { allowed, warnings } = validate(object, { oldObject, applying: true });
        if (allowed) judge(object, { slip, isEdit: oldObject !== undefined, warnings });
      }
    });
    fc.assert(holds, { seed: 9, numRuns: slip === "nulled" || slip === "left out" ? 1 : 25 });
  }
}

describe("a MasterPool", () => {
  const model = ["spec", "apiModel", "properties"];
  const master = [...model, "masterProfile"];
  const config = [...model, "orchestratorProfile", "kubernetesConfig"];
  const restricted = aPool(
    { master: { HTTPSourceAddressPrefix: "203.0.113.0/24" } },
    { sshSourceRanges: ["192.0.2.7"] },
  );
  const hidden = aPool({ config: { privateCluster: { enabled: true } } });
  const placed = aPool({ master: { vnetSubnetID: subnetId, firstConsecutiveStaticIP: "10.1.0.5" } });
  const rulesOf = ({ template }) =>
    template.resources[0].properties.securityRules.map(
      ({ name, properties }) => `${name} ${properties.sourceAddressPrefix}`,
    );
  const rendered = (pool) => masterPool.render(pool, {});

  test.each([
    ["sshSourceRanges", restricted, ["spec"]],
    ["HTTPSourceAddressPrefix", restricted, master],
    ["privateCluster", hidden, config],
    ["enabled", hidden, [...config, "privateCluster"]],
  ])("lets nobody else in after a slip in %s", (name, pool, path) => {
    forEachSlip(pool, [...path, name], (object, { slip, warnings }) => {
      if (name === "HTTPSourceAddressPrefix" && slip === "left out") {
        expect(warnings[0].message).toMatch(/opens the API server to the Internet/);
      } else expect(rulesOf(rendered(pool))).toEqual(expect.arrayContaining(rulesOf(rendered(object))));
    });
  });

  test.each(["orchestratorProfile", "kubernetesConfig"])("stays private when %s is misspelt or misplaced", (name) => {
    forEachSlip(hidden, config.slice(0, config.indexOf(name) + 1), (object, { slip, isEdit }) => {
      // Emptying it takes privateCluster away as well, so that a new pool has no trace of it.
      if (!isEdit && ["emptied", "nulled"].includes(slip)) return;
      expect(rulesOf(masterTemplate(object.spec.apiModel))).toEqual(["allow_kube_tls VirtualNetwork"]);
    });
  });

  test.each(["vnetSubnetID", "firstConsecutiveStaticIP", "dnsPrefix", "count"])(
    "keeps its masters and their addresses after a slip in %s",
    (name) => {
      forEachSlip(placed, [...master, name], (object, { isEdit }) => {
        if (isEdit) expect(rendered(object).resolved).toEqual(rendered(placed).resolved);
      });
    },
  );

  test("never asks for its data to be deleted after a slip in trimtab/data", () => {
    const pool = aPool({}, {}, { annotations: { "trimtab/data": "keep" } });
    forEachSlip(pool, ["metadata", "annotations", "trimtab/data"], ({ metadata }) => {
      expect(metadata.annotations["trimtab/data"]).not.toBe("delete");
    });
  });

  test("refuses trimtab/deletion anywhere in its model", () => {
    const pool = aPool();
    for (const path of mapsIn(pool.spec.apiModel)) {
      const object = structuredClone(pool);
      at(object.spec.apiModel, path)["trimtab/deletion"] = "protect";
      expect([path, validate(object).allowed]).toEqual([path, false]);
    }
  });
});

describe("a LoadBalancer", () => {
  const frontendOf = (object) => loadBalancer.render(object, {}).properties.frontendIPConfigurations[0];
  const withFrontend = (rest) => aBalancer({ frontendIPConfigurations: [{ name: "fe", ...rest }] });
  const publicIPAddressId = networkId("shop", "publicIPAddresses/ip");

  /** Azure keeps an address while the frontend keeps these, unless another address is asked for. */
  function holderOf(object) {
    const { name, properties } = frontendOf(object);
    const { subnet, publicIPAddress, publicIPPrefix, privateIPAddressVersion = "IPv4" } = properties;
    return { name, subnet, publicIPAddress, publicIPPrefix, privateIPAddressVersion };
  }

  test.each([
    ["name", { subnetId }],
    ["subnetId", { subnetId }],
    ["privateIPAddress", { subnetId, privateIPAddress: "10.1.0.50" }],
    ["privateIPAddress", { subnetId, privateIPAddress: "fd00::50" }],
    ["privateIPAddressVersion", { subnetId, privateIPAddressVersion: "IPv6" }],
    ["publicIPAddressId", { publicIPAddressId }],
    ["publicIPPrefixId", { publicIPPrefixId: networkId("shop", "publicIPPrefixes/prefix") }],
  ])("keeps its side and its address after a slip in a frontend's %s (%#)", (name, frontend) => {
    const balancer = withFrontend(frontend);
    forEachSlip(balancer, ["spec", "frontendIPConfigurations", 0, name], (object) => {
      expect(holderOf(object)).toEqual(holderOf(balancer));
      expect([undefined, frontend.privateIPAddress]).toContain(frontendOf(object).properties.privateIPAddress);
    });
  });

  test.each(["frontendIPConfigurations", "name", "resourceGroup"])("is not edited with a slip in spec.%s", (name) => {
    const balancer = aBalancer({ name: "other", loadBalancingRules: [] });
    forEachSlip(balancer, ["spec", name], (object, { isEdit }) => {
      if (isEdit) expect(loadBalancer.render(object, {})).toEqual(loadBalancer.render(balancer, {}));
    });
  });
});
