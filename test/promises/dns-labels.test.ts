// A DNS label that is still on a deleted Service's public IP moves to the next Service that asks for it.

import { cluster, ids, leftoversOf, service } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

const label = { "azure-dns-label-name": "shop-web" };
const [web, successor] = [service("web", label), service("successor", label)];

const addPool = ({ properties }) => properties.backendAddressPools.push({ name: "theirs" });
const addRule = ({ properties }) => {
  const frontendIPConfiguration = { id: properties.frontendIPConfigurations[0].id };
  const rule = { frontendIPConfiguration, protocol: "Tcp", frontendPort: 2222, backendPort: 22 };
  properties.inboundNatRules = [{ name: "theirs", properties: rule }];
};

describe.each(["repair", "report"])("with the drift policy %s", (policy) => {
  test.each([
    ["is the last frontend of a load balancer that someone else uses", addPool, ["shop-web"]],
    ["someone else's rule uses", addRule, [undefined, "shop-web"]],
  ])(
    "a Service gets the DNS label of a leftover that %s",
    story(async (world, _, share, labels) => {
      const shop = cluster({}, { annotations: { "trimtab/drift": policy } });
      await world.establish(shop, web);
      const [old] = world.azure.ofType("publicIPAddresses");
      await world.azure.edit(ids.public, share);
      await world.delete(web);
      await world.gone(web);
      expect(leftoversOf(await world.get(shop))).toContain(old.id.toLowerCase());

      await world.establish(successor);
      const addresses = world.azure.ofType("publicIPAddresses");
      expect(addresses.map(({ properties }) => properties.dnsSettings?.domainNameLabel)).toEqual(labels);
      const writes = world.azure.recordWrites();
      await pass(20 * minute);
      expect(writes()).toEqual([]);
      expect(world.results.filter(({ type }) => type === "trimtab.drifted")).toEqual([]);
    }),
  );
});
