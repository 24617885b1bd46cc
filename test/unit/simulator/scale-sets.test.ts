import { principals } from "../../../infra/local/app-settings.ts";
import { linksOf } from "../../../infra/local/arm/identity/actions.ts";
import { parseAddress } from "../../../infra/local/arm/ids.ts";
import { armClient } from "../../support/arm.ts";
import { flexibleScaleSet, nodesOf, uniformScaleSet, virtualMachine } from "../../support/machines.ts";
import { location, useRig } from "./rig.ts";

const rig = useRig();

const uniform = (options = {}) => rig.seed(uniformScaleSet({ name: "agents", subnetId: rig.subnetId, ...options }));
const flexible = (options = {}) => rig.seed(flexibleScaleSet({ name: "flex", subnetId: rig.subnetId, ...options }));
const instancesOf = ({ id }) => rig.arm.list(`${id}/virtualMachines`);
const scale = ({ id }, capacity) => rig.arm.patch(id, { sku: { capacity } });
const harm = () => rig.simulator.disruptions().map(({ id, kind }) => `${id.split("/").at(-1)} ${kind}`);
const changeModel = ({ id }, virtualMachineProfile) => rig.arm.patch(id, { properties: { virtualMachineProfile } });
const hold = (pathPattern) => rig.arm.fault({ pathPattern, times: 1, effect: { type: "holdOperation" } });

function withPool(network, id) {
  const copy = structuredClone(network);
  copy.networkInterfaceConfigurations[0].properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools = [
    { id },
  ];
  return copy;
}
const modelWith = ({ properties }, pool) => ({
  location,
  properties: {
    virtualMachineProfile: { networkProfile: withPool(properties.virtualMachineProfile.networkProfile, pool) },
  },
});
const instanceWith = ({ properties }, pool) => ({
  properties: { networkProfileConfiguration: withPool(properties.networkProfileConfiguration, pool) },
});

describe("a Uniform scale set", () => {
  test("has as many instances as its capacity, paged, and never uses an id twice", async () => {
    const set = await uniform({ capacity: 101 });
    const { body } = await rig.arm.request("GET", `${set.id}/virtualMachines`);
    expect([body.value.length, typeof body.nextLink]).toEqual([100, "string"]);
    expect(body.value[46]).toMatchObject({
      name: "agents_46",
      properties: { osProfile: { computerName: "agents00001A" } },
    });
    await scale(set, 2);
    await rig.arm.delete(`${set.id}/virtualMachines/0`);
    expect((await rig.arm.get(set.id)).sku.capacity).toBe(1);
    await scale(set, 2);
    expect((await instancesOf(set)).map(({ instanceId }) => instanceId)).toEqual(["1", "101"]);
    expect(await rig.arm.list(`${set.id}/networkInterfaces`)).toHaveLength(2);
  });

  test("gives each instance an address in both families, which Trimtab can read at the SDKs' version", async () => {
    const set = await uniform({ dualStack: true, capacity: 1 });
    const providerID = `azure://${set.id.replace(rig.group, rig.group.toLowerCase())}/virtualMachines/0`;
    expect(nodesOf(await rig.arm.resources(), set.id)).toEqual([
      { name: "agents000000", address: "10.1.0.4", providerID },
      { name: "agents000000", address: "fd00:1::4", providerID },
    ]);
    const nic = `${set.id}/virtualMachines/0/networkInterfaces/agents-nic`;
    expect((await rig.arm.get(nic)).properties.virtualMachine.id).toBe(`${set.id}/virtualMachines/0`);
    expect(await rig.codeOf("PUT", nic, {})).toBe("MethodNotAllowed");
    const trimtab = armClient({ ...rig.env, armToken: await rig.simulator.mintToken({ oid: principals.trimtab }) });
    const reply = await trimtab.request("GET", `${nic}?api-version=2018-10-01`).finally(trimtab.close);
    expect(reply.body.error?.code).not.toBe("InvalidResourceType");
  });

  test("draws on the core quota, and frees its subnet when it is deleted", async () => {
    const set = await uniform();
    await rig.arm.settings({ coreQuota: 4 });
    expect(await rig.codeOf("PATCH", set.id, { sku: { capacity: 3 } })).toBe("OperationNotAllowed");
    expect(await rig.codeOf("DELETE", rig.subnetId)).toBe("InUseSubnetCannotBeDeleted");
    await rig.arm.delete(set.id);
    await rig.arm.delete(rig.subnetId);
  });

  test("under Manual gives a pool to new instances, and to old ones only by their own write or an upgrade", async () => {
    const [set, { id, pool }] = [await uniform(), await rig.balancer("lb")];
    const stale = (await instancesOf(set))[0];
    const updated = await rig.arm.put(set.id, modelWith(set, pool), { "if-match": set.etag });
    expect(updated.properties.virtualMachineProfile.extensionProfile).toEqual(
      set.properties.virtualMachineProfile.extensionProfile,
    );
    expect(await rig.codeOf("PATCH", set.id, {}, { "if-match": set.etag })).toBe("PreconditionFailed");
    expect(await rig.codeOf("PUT", stale.id, {}, { "if-match": stale.etag })).toBe("PreconditionFailed");
    expect(await rig.membersOf(pool)).toEqual([]);
    await scale(set, 3);
    const instances = await instancesOf(set);
    expect(instances.map(({ properties }) => properties.latestModelApplied)).toEqual([false, false, true]);
    const { etag } = await rig.arm.get(id);
    await rig.arm.put(instances[0].id, instanceWith(instances[0], pool), { "if-match": instances[0].etag });
    expect((await rig.arm.get(id)).etag).not.toBe(etag);
    await rig.post(`${set.id}/manualupgrade`, { instanceIds: ["1"] });
    const members = [2, 0, 1].map(
      (index) => `${instances[index].id}/networkInterfaces/agents-nic/ipConfigurations/ipv4`,
    );
    expect(await rig.membersOf(pool)).toEqual(members);
    const { loadBalancerBackendAddresses } = (await rig.arm.get(pool)).properties;
    expect(loadBalancerBackendAddresses.map(({ properties }) => properties.networkInterfaceIPConfiguration.id)).toEqual(
      members,
    );
    await rig.arm.edit(pool.split("/backendAddressPools")[0], () => {});
    await rig.arm.put(pool, await rig.arm.get(pool));
    expect(await rig.membersOf(pool)).toEqual(members);
    expect(harm()).toEqual([]);
  });

  test.each(["Automatic", "Rolling"])(
    "under %s resets an instance's own pools when its model changes",
    async (upgradePolicy) => {
      const [set, { pool, spare }] = [await uniform({ upgradePolicy }), await rig.balancer("lb")];
      const [instance] = await instancesOf(set);
      await rig.arm.put(instance.id, instanceWith(instance, pool));
      await scale(set, 3);
      expect(await rig.membersOf(pool)).toHaveLength(1);
      await rig.arm.put(set.id, modelWith(set, spare));
      expect([(await rig.membersOf(pool)).length, (await rig.membersOf(spare)).length, harm()]).toEqual([0, 3, []]);
    },
  );

  test("keeps a pool that only its model, or only an instance, names", async () => {
    const { id, pool, spare } = await rig.balancer("lb");
    const [instance] = await instancesOf(await uniform());
    await uniform({ name: "empty", capacity: 0, pools: [spare] });
    await rig.arm.put(instance.id, instanceWith(instance, pool));
    for (const path of [id, pool, spare])
      expect(await rig.codeOf("DELETE", path)).toBe("LoadBalancerInUseByVirtualMachineScaleSet");
    expect(await rig.codeOf("PUT", spare, rig.ipMember())).toBe("BackendAddressPoolCannotMixNicAndIpMembers");
  });

  test("takes one internal load balancer across its model and instances", async () => {
    const [one, two, set] = [await rig.balancer("one"), await rig.balancer("two"), await uniform()];
    const [first, second] = await instancesOf(set);
    await rig.arm.put(first.id, instanceWith(first, one.pool));
    const code = "VMScaleSetCannotUseMultipleLoadBalancersOfSameType";
    expect(await rig.codeOf("PUT", second.id, instanceWith(second, two.pool))).toBe(code);
    expect(await rig.codeOf("PUT", set.id, modelWith(set, two.pool))).toBe(code);
  });

  test("needs the right to join only what a body names", async () => {
    const [set, { pool }] = [await uniform(), await rig.balancer("lb")];
    const [instance] = await instancesOf(set);
    const actions = (path, body) =>
      linksOf({ address: parseAddress(path), path, text: JSON.stringify(body) }).map(({ action }) => action);
    const joins = ["virtualNetworks/subnets", "loadBalancers/backendAddressPools"].map(
      (type) => `Microsoft.Network/${type}/join/action`,
    );
    expect(actions(set.id, modelWith(set, pool))).toEqual(joins);
    expect(actions(instance.id, instanceWith(instance, pool))).toEqual(joins);
    expect(actions(instance.id, instance)).toContain("Microsoft.Compute/disks/write");
  });
});

describe("a write of an instance", () => {
  test("is refused while the model updates or the instance is being deleted", async () => {
    const set = await uniform();
    const [first, second] = await instancesOf(set);
    await hold("/virtualMachines/1");
    await rig.arm.request("DELETE", second.id);
    for (const id of [second.id, `${set.id}/virtualMachines/7`]) {
      expect((await rig.arm.request("PUT", id, {})).body.error.message).toMatch(/is not an active/);
    }
    await hold("/agents$");
    await rig.arm.request("PATCH", set.id, { tags: { a: "b" } });
    expect(await rig.codeOf("PUT", first.id, {})).toBe("Conflict");
  });

  test("joins no pool if it fails, repairs a Failed instance, and starts no deallocated one", async () => {
    const [[instance], { pool }] = [await instancesOf(await uniform()), await rig.balancer("lb")];
    const statuses = async () =>
      (await rig.arm.get(`${instance.id}?$expand=instanceView`)).properties.instanceView.statuses.map(
        ({ code }) => code,
      );
    await rig.post(`${instance.id}/deallocate`);
    await rig.arm.fault({
      method: "PUT",
      pathPattern: "",
      times: 1,
      effect: { type: "failOperation", code: "Broken" },
    });
    await expect(rig.arm.put(instance.id, instanceWith(instance, pool))).rejects.toThrow("Broken");
    expect([await statuses(), await rig.membersOf(pool)]).toEqual([
      ["ProvisioningState/failed/Broken", "PowerState/deallocated"],
      [],
    ]);
    await rig.arm.put(instance.id, instanceWith(instance, pool));
    expect(await statuses()).toEqual(["ProvisioningState/succeeded", "PowerState/deallocated"]);
    expect(await rig.membersOf(pool)).toHaveLength(1);
    await rig.post(`${instance.id}/start`);
    expect(await statuses()).toContain("PowerState/running");
  });

  test("may send back what it read, and may not change the image, size or custom data", async () => {
    const [instance] = await instancesOf(await uniform());
    expect(await rig.arm.put(instance.id, instance)).toEqual(instance);
    expect(rig.events.at(-1)).toBe("Microsoft.Compute/virtualMachineScaleSets/virtualMachines/write");
    for (const properties of [
      { storageProfile: { imageReference: { sku: "minimal" } } },
      { hardwareProfile: { vmSize: "Standard_D4s_v3" } },
      { osProfile: { customData: btoa("other") } },
    ]) {
      expect(await rig.codeOf("PUT", instance.id, { properties })).toBe("PropertyChangeNotAllowed");
    }
  });
});

describe("disruptions", () => {
  const image = { storageProfile: { imageReference: { sku: "minimal" } } };

  test.each([
    ["a new image", image, "reimage"],
    ["new custom data", { osProfile: { customData: btoa("other") } }, "reimage"],
    ["a dropped extension", { extensionProfile: { extensions: [] } }, "extensionRun"],
    ["another setting", { diagnosticsProfile: { bootDiagnostics: { enabled: true } } }, "restart"],
  ])("count %s for each instance under Automatic", async (_, change, kind) => {
    await changeModel(await uniform({ upgradePolicy: "Automatic" }), change);
    expect(harm()).toEqual([`0 ${kind}`, `1 ${kind}`]);
  });

  test("wait for an upgrade under Manual", async () => {
    const set = await uniform();
    await changeModel(set, image);
    expect(harm()).toEqual(["agents modelChange"]);
    await rig.post(`${set.id}/manualupgrade`, { instanceIds: ["1"] });
    expect((await rig.arm.request("GET", "/_sim/disruptions")).body[1]).toEqual({
      id: `${set.id}/virtualMachines/1`,
      kind: "reimage",
      cause: "storageProfile",
    });
  });

  test("count a model that is sent back as it was read, since that lacks the protected settings", async () => {
    const set = await uniform({ upgradePolicy: "Automatic", capacity: 1 });
    expect(JSON.stringify(set)).not.toMatch(/customData|protectedSettings/);
    await rig.arm.put(set.id, set);
    expect(harm()).toEqual(["0 extensionRun"]);
  });

  test("count even a new pool under Rolling with MaxSurge", async () => {
    const set = await uniform({ upgradePolicy: "Rolling", maxSurge: true });
    await rig.arm.put(set.id, modelWith(set, (await rig.balancer("lb")).pool));
    expect(harm()).toEqual(["0 replacement", "1 replacement"]);
    expect((await instancesOf(set)).map(({ instanceId }) => instanceId)).toEqual(["2", "3"]);
  });

  test("count a machine's new primary address", async () => {
    const { nic, machine } = virtualMachine({ name: "vm", subnetId: rig.subnetId });
    for (const one of [nic, machine]) await rig.seed(one);
    await rig.arm.edit(nic.id, ({ properties }) =>
      Object.assign(properties.ipConfigurations[0].properties, {
        privateIPAllocationMethod: "Static",
        privateIPAddress: "10.1.0.50",
      }),
    );
    expect(harm()).toEqual(["vm restart"]);
  });
});

describe("a Flexible scale set", () => {
  const nodes = async ({ id }) => nodesOf(await rig.arm.resources(), id);

  test("makes ordinary machines and interfaces from its model, and removes them", async () => {
    const [set, { pool }] = [await flexible(), await rig.balancer("lb")];
    await rig.arm.put(set.id, modelWith(set, pool));
    await scale(set, 3);
    const ids = (await nodes(set)).map(({ providerID }) => providerID.slice("azure://".length));
    expect(ids).toEqual(Array(3).fill(expect.stringMatching(/Compute\/virtualMachines\/flex_[\da-f]{8}$/)));
    expect(await rig.membersOf(pool)).toEqual([
      expect.stringContaining(`Network/networkInterfaces/flex-nic-${ids[2].slice(-8)}/`),
    ]);
    expect(await rig.codeOf("GET", `${set.id}/virtualMachines`)).toBe("BadRequest");
    await rig.arm.delete(ids[0]);
    expect((await rig.arm.get(set.id)).sku.capacity).toBe(2);
    await rig.arm.delete(set.id);
    expect([await nodes(set), await rig.membersOf(pool), harm()]).toEqual([[], [], []]);
  });

  test("spreads its model under Automatic", async () => {
    const [set, { pool }] = [await flexible({ upgradePolicy: "Automatic" }), await rig.balancer("lb")];
    await rig.arm.put(set.id, modelWith(set, pool));
    expect([(await rig.membersOf(pool)).length, harm()]).toEqual([2, []]);
  });

  test("without a model makes none, and holds those that join it", async () => {
    const set = await flexible({ profile: false });
    expect([set.properties.upgradePolicy.mode, await nodes(set)]).toEqual(["Manual", []]);
    const { nic, machine } = virtualMachine({ name: "vm", subnetId: rig.subnetId, scaleSetId: set.id });
    for (const one of [nic, machine]) await rig.seed(one);
    expect(await nodes(set)).toMatchObject([{ name: "vm", address: "10.1.0.4" }]);
    expect(await rig.codeOf("DELETE", set.id)).toBe("OperationNotAllowed");
  });
});
