// A Network's peerings and private DNS.
import { groupId, networkId } from "../support/arm.ts";
import { demoId, smallNetwork } from "../support/networks.ts";
import { conditionOf, ids, remains } from "./shop.ts";
import { minute, pass } from "./time.ts";
import { story } from "./world.ts";

const vnet = demoId("virtualNetworks/demo-vnet");
const zone = demoId("privateDnsZones/demo.capz.io");
const [forward, reverse] = [
  `${vnet}/virtualNetworkPeerings/demo-vnet-To-shop-vnet`,
  `${ids.network}/virtualNetworkPeerings/shop-vnet-To-demo-vnet`,
];
const hub = (more = {}) => ({ resourceGroup: "shop", remoteVnetName: "shop-vnet", ...more });
const peered = (vnet = {}, more = {}) => smallNetwork({ vnet: { peerings: [hub()], ...vnet }, ...more });
const internal = { apiServerLB: { type: "Internal" } };
const peeringsOf = (azure) =>
  [vnet, ids.network].flatMap((id) => azure.get(id)?.properties.virtualNetworkPeerings ?? []);
const statesOf = (azure) =>
  peeringsOf(azure).map(({ properties: one }) => `${one.peeringState} ${one.peeringSyncLevel}`);
const connected = Array(2).fill("Connected FullyInSync");
const record = (ipv4Address: string) => ({ properties: { ttl: 300, aRecords: [{ ipv4Address }] } });

const withHub = (tell) =>
  story(async (world, ...row) => {
    world.azure.grant(groupId("shop"), ["masters"]);
    await tell(world, ...row);
  });

test(
  "a private, peered network passes the landing zone, rests, and goes without a write of the whole hub",
  withHub(async (world) => {
    const { azure } = world;
    Object.assign(azure.settings, { landingZone: true, requiredTags: ["team"] });
    const [writes, requests] = [azure.recordWrites(), azure.record()];
    const network = peered({}, internal);
    network.spec.tags = { team: "a" };
    await world.establish(network);
    expect(peeringsOf(azure).map(({ id }) => id)).toEqual([forward, reverse]);
    expect(statesOf(azure)).toEqual(connected);
    expect(
      azure
        .ofType("virtualNetworkLinks")
        .map(({ name }) => name)
        .sort(),
    ).toEqual(["demo-vnet-link", "shop-vnet-link"]);
    expect(azure.get(`${zone}/A/apiserver`)).toMatchObject(record("10.20.0.100"));
    const { status } = await world.get(network);
    expect(status.network.apiServer).toEqual({ address: "10.20.0.100", hostName: "apiserver.demo.capz.io" });
    const count = writes().length;
    await pass(11 * minute);
    expect(writes()).toHaveLength(count);
    await world.delete(network);
    await world.gone(network);
    expect([...remains(azure), ...peeringsOf(azure)]).toEqual([]);
    expect(writes()).not.toContain("PUT virtualNetworks/shop-vnet");
    expect(requests().filter(({ status }) => status >= 400 && status !== 404 && status !== 412)).toEqual([]);
  }),
);

test(
  "a peering follows edits, is synced when a range is added, and is made anew once it is Disconnected",
  withHub(async (world) => {
    const { azure } = world;
    await world.establish(peered({ peerings: [hub({ reversePeeringProperties: { allowForwardedTraffic: true } })] }));
    expect(peeringsOf(azure)[1].properties.allowForwardedTraffic).toBe(true);
    await world.establish(peered({ cidrBlocks: ["10.20.0.0/16", "10.21.0.0/16"] }));
    expect(peeringsOf(azure)[1].properties.allowForwardedTraffic).toBe(false);
    expect(statesOf(azure)).toEqual(connected);
    await azure.edit(ids.network, ({ properties }) => properties.addressSpace.addressPrefixes.push("10.2.0.0/16"));
    await world.eventually(() => expect(statesOf(azure)).toEqual(connected));
    await world.idle();
    await azure.delete(reverse);
    expect(statesOf(azure)).toEqual(["Disconnected FullyInSync"]);
    await world.eventually(() => expect(statesOf(azure)).toEqual(connected));
    await world.establish(smallNetwork());
    expect(peeringsOf(azure)).toEqual([]);
  }),
);

test.each([
  ["PeerNotFound", { peerings: [hub({ remoteVnetName: "shop-vent" })] }],
  ["PeerOverlaps", { cidrBlocks: ["10.0.0.0/8"] }],
])(
  "an edit that meets %s leaves the peering as it is",
  withHub(async (world, reason, vnet) => {
    await world.establish(peered());
    const writes = world.azure.recordWrites();
    await world.apply(peered(vnet));
    await world.reaches(peered(), { status: "False", reason });
    expect(writes()).toEqual([]);
  }),
);

test(
  "two Networks that name each other are both built",
  story(async (world) => {
    const one = smallNetwork({ vnet: { peerings: [{ remoteVnetName: "other-vnet" }] } });
    const subnets = [{ role: "cluster", cidrBlocks: ["10.40.0.0/24"] }];
    const other = smallNetwork({
      vnet: { cidrBlocks: ["10.40.0.0/16"], peerings: [{ remoteVnetName: "demo-vnet" }] },
      subnets,
    });
    other.metadata.name = "other";
    await world.establish(one, other);
    expect(statesOf(world.azure)).toEqual(["Connected FullyInSync"]);
    await world.delete(one, other);
    await world.gone(one, other);
    expect(remains(world.azure)).toEqual([]);
  }),
);

test(
  "the hub's own half of a peering, its zone and its link are used as they are, and stay",
  withHub(async (world) => {
    const { azure } = world;
    const theirs = networkId("shop", "privateDnsZones/corp.example");
    await world.establish(
      smallNetwork({ ...internal, privateDNSZoneName: "corp.example", privateDNSZoneResourceGroup: "shop" }),
    );
    await azure.put(`${theirs}/A/wiki`, record("10.1.0.9"));
    const link = { location: "global", properties: { virtualNetwork: { id: ids.network }, registrationEnabled: true } };
    await azure.put(`${theirs}/virtualNetworkLinks/hub`, link);
    await azure.put(`${ids.network}/virtualNetworkPeerings/spoke`, {
      properties: { remoteVirtualNetwork: { id: vnet } },
    });
    await world.establish(
      peered({}, { ...internal, privateDNSZoneName: "corp.example", privateDNSZoneResourceGroup: "shop" }),
    );
    expect(statesOf(azure)).toEqual(connected);
    await world.delete(peered());
    await world.gone(peered());
    expect(remains(azure).sort()).toEqual(["corp.example", "hub", "wiki"]);
    expect(peeringsOf(azure).map(({ name }) => name)).toEqual(["spoke"]);
  }),
);

test(
  "the record is repaired, and someone else's is not overwritten",
  story(async (world) => {
    const { azure } = world;
    await azure.put(zone, { location: "global" });
    await azure.put(`${zone}/A/apiserver`, record("10.9.9.9"));
    await world.apply(smallNetwork(internal));
    const blocked = await world.reaches(smallNetwork(), { status: "False", reason: "NotOwned" });
    expect(conditionOf(blocked, "Ready").message).toContain("/A/apiserver exists");
    await azure.delete(`${zone}/A/apiserver`);
    await world.ready(smallNetwork());
    await azure.put(`${zone}/A/apiserver`, record("10.9.9.9"));
    await world.eventually(() => expect(azure.get(`${zone}/A/apiserver`)).toMatchObject(record("10.20.0.100")));
    await world.delete(smallNetwork());
    await world.gone(smallNetwork());
    expect(remains(azure)).toEqual(["demo.capz.io"]);
  }),
);

// The host dies just after ARM has taken the write, so nothing that follows it is saved.
test.each([1, 3, 5, 6, 7, 8, 9, 10, 11, 12])(
  "a host that is killed at write %i leaves nothing unowned",
  withHub(async (world, fatal: number) => {
    const { store } = world.runtime;
    const save = store.scopes.save.bind(store.scopes);
    let [writes, isDead] = [0, false];
    store.scopes.save = (...inputs) => (isDead ? Promise.reject(new Error("the host is dead")) : save(...inputs));
    world.azure.intercept = async ({ method }, send) => {
      const reply = await send();
      if (method === "GET" || ++writes !== fatal) return reply;
      isDead = true;
      setTimeout(() => (isDead = false), 40_000);
      return { ...reply, dropped: true };
    };
    await world.establish(peered({}, internal));
    expect(writes).toBeGreaterThanOrEqual(fatal);
    expect(statesOf(world.azure)).toEqual(connected);
    writes = 0;
    await world.delete(peered());
    await world.gone(peered());
    expect([...remains(world.azure), ...peeringsOf(world.azure)]).toEqual([]);
  }),
);

test(
  "the simulator refuses what would otherwise hide a wrong order of writes",
  withHub(async (world) => {
    const { azure } = world;
    Object.assign(world, { events: false, sweeps: false });
    await world.establish(peered({}, internal));
    const toDemo = { properties: { remoteVirtualNetwork: { id: vnet } } };
    const widen = ({ properties }) => properties.addressSpace.addressPrefixes.push("10.20.0.0/24");
    await expect(azure.put(`${reverse}2`, toDemo)).rejects.toThrow("AnotherPeeringAlreadyReferencesRemoteVnet");
    await expect(azure.edit(ids.network, widen)).rejects.toThrow("VnetAddressSpacesOverlap");
    await expect(azure.delete(zone)).rejects.toThrow("CannotDeleteResource");
    await azure.delete(reverse);
    await expect(azure.put(reverse, toDemo)).rejects.toThrow("RemotePeeringIsDisconnected");
  }),
);

test(
  "a record whose creation was never saved goes with a Network that is deleted at once",
  story(async (world) => {
    const { store } = world.runtime;
    const save = store.scopes.save.bind(store.scopes);
    let isDead = false;
    store.scopes.save = (...inputs) => (isDead ? Promise.reject(new Error("the host is dead")) : save(...inputs));
    world.azure.intercept = ({ method, path }, send) => {
      isDead ||= method === "PUT" && path.endsWith("/A/apiserver");
      return send();
    };
    await world.apply(smallNetwork(internal));
    await world.eventually(() => expect(world.azure.get(`${zone}/A/apiserver`)).toBeDefined());
    await world.delete(smallNetwork());
    await pass(minute);
    isDead = false;
    await world.gone(smallNetwork());
    expect(remains(world.azure)).toEqual([]);
  }),
);
