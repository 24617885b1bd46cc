// A new kind needs no code for diffing, ordering or deleting.

import { refusal } from "./azure.ts";
import { ids, remains } from "./shop.ts";
import { allowRule, edge, idsOf, site, smallKinds } from "./small-kinds.ts";
import { minute, pass } from "./time.ts";
import { story as storyWith, sweepEveryMs } from "./world.ts";

const story = (tell) => storyWith(tell, smallKinds);
const [home, door] = [idsOf("home"), idsOf("door")];
const namesOf = (children) => children.map(({ name }) => name).sort();
const rulesIn = ({ azure }) => namesOf(azure.get(home.group).properties.securityRules);

test(
  "it is created in order, with one write for each resource, and is then quiet",
  story(async (world) => {
    const writes = world.azure.recordWrites();
    await world.establish(edge(), site());
    await pass(3 * sweepEveryMs);
    await world.establish(edge(), site());
    expect(writes().slice(0, 2)).toEqual(["PUT networkSecurityGroups/home", "PUT virtualNetworks/home"]);
    expect(writes().slice(2, 4).sort()).toEqual(["PUT loadBalancers/door-internal", "PUT publicIPAddresses/door"]);
    expect(writes().slice(4)).toEqual(["PUT loadBalancers/door-public"]);
  }),
);

test(
  "it is repaired",
  story(async (world) => {
    await world.establish(site(), edge());
    await world.azure.edit(home.group, ({ properties }) => properties.securityRules.splice(0));
    await world.azure.edit(
      home.network,
      ({ properties }) => delete properties.subnets[0].properties.networkSecurityGroup,
    );
    await world.azure.delete(door.public);
    await pass(3 * minute);
    await world.ready(site(), edge());
    expect(rulesIn(world)).toEqual(["allow-80"]);
    expect(world.azure.get(home.network).properties.subnets[0].properties.networkSecurityGroup.id).toBe(home.group);
    expect(world.azure.get(door.public)).toBeDefined();
  }),
);

test(
  "an edit removes what it no longer wants, and keeps other people's things",
  story(async (world) => {
    await world.establish(site(), edge());
    await world.azure.edit(home.group, ({ properties }) => properties.securityRules.push(allowRule(22, 200)));
    await world.azure.edit(home.network, ({ properties }) =>
      properties.subnets.push({ name: "theirs", properties: { addressPrefix: "10.2.9.0/24" } }),
    );
    await world.azure.edit(door.address, ({ tags }) => Object.assign(tags, { team: "theirs" }));
    await world.establish(site("home", { ports: [443], range: "10.2.0.0/23" }));
    expect(rulesIn(world)).toEqual(["allow-22", "allow-443"]);
    expect(namesOf(world.azure.get(home.network).properties.subnets)).toEqual(["main", "theirs"]);
    expect(world.azure.get(door.address).tags).toMatchObject({ team: "theirs", ports: "443" });
  }),
);

test(
  "it neither takes nor deletes a resource that someone else made",
  story(async (world) => {
    await world.azure.put(home.group, { location: "westeurope" });
    const writes = world.azure.recordWrites();
    await world.apply(site());
    await world.reaches(site(), { status: "False" });
    await world.delete(site());
    await world.gone(site());
    expect(writes()).toEqual([]);
  }),
);

test(
  "its deletion leaves a resource that holds other people's things",
  story(async (world) => {
    await world.establish(site());
    await world.azure.edit(home.network, ({ properties }) =>
      properties.subnets.push({ name: "theirs", properties: { addressPrefix: "10.2.9.0/24" } }),
    );
    await world.delete(site());
    await pass(10 * minute);
    expect(namesOf(world.azure.get(home.network).properties.subnets)).toEqual(["theirs"]);
    expect(world.azure.get(home.group)).toBeUndefined();
  }),
);

test(
  "it falls back to the last good spec, and keeps that repaired",
  story(async (world) => {
    await world.establish(site());
    world.azure.fault("PUT", "/virtualNetworks/", refusal(403, "RequestDisallowedByPolicy"));
    await world.apply(site("home", { ports: [443], range: "10.2.0.0/23" }));
    await world.reaches(site(), { status: "False", reason: "AzureRefused" });
    await world.eventually(() => expect(rulesIn(world)).toEqual(["allow-80"]));
    await pass(30 * minute);
    await world.azure.edit(home.group, ({ properties }) => properties.securityRules.splice(0));
    await world.eventually(() => expect(rulesIn(world)).toEqual(["allow-80"]));
  }),
);

test(
  "it is deleted in order, with nothing left",
  story(async (world) => {
    await world.establish(site(), edge());
    const writes = world.azure.recordWrites();
    await world.delete(site(), edge());
    await world.gone(site(), edge());
    expect(remains(world.azure)).toEqual([]);
    const deletes = writes().filter((write) => write.startsWith("DELETE"));
    expect(deletes.slice(0, 2).sort()).toEqual([
      "DELETE loadBalancers/door-internal",
      "DELETE loadBalancers/door-public",
    ]);
    expect(deletes.slice(2)).toEqual([
      "DELETE publicIPAddresses/door",
      "DELETE virtualNetworks/home",
      "DELETE networkSecurityGroups/home",
    ]);
  }),
);

describe("the rules of its security group", () => {
  test(
    "go with the group, and cost no write of their own",
    story(async (world) => {
      await world.establish(site());
      const writes = world.azure.recordWrites();
      await world.delete(site());
      await world.gone(site());
      expect(writes()).toEqual(["DELETE virtualNetworks/home", "DELETE networkSecurityGroups/home"]);
    }),
  );

  test(
    "stay while someone else's subnet keeps the group from being deleted",
    story(async (world) => {
      await world.establish(site());
      await world.azure.edit(ids.network, ({ properties }) => {
        properties.subnets[0].properties.networkSecurityGroup = { id: home.group };
      });
      await world.delete(site());
      await world.reaches(site(), { status: "False", reason: "InUse" });
      expect(rulesIn(world)).toEqual(["allow-80"]);
    }),
  );
});
