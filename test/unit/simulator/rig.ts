// A simulator for one test file, with a fresh resource group and network for each test.
import { networkId } from "../../support/arm.ts";
import type { Seed } from "../../support/machines.ts";
import { startArm } from "../../support/simulator.ts";

export const location = "westeurope";

export function useRig() {
  let made = 0;
  const rig = {
    events: [],
    group: "",
    subnetId: "",
    vnetId: "",
    seed: ({ id, body }: Seed) => rig.arm.put(id, body),
    codeOf: async (...request) => (await rig.arm.request(...request)).body?.error?.code,
    post: async (path, body?) => rig.arm.settle(await rig.arm.request("POST", path, body)),
    /** An internal load balancer with the frontends `fe0`, `fe1`… and the pools `pool` and `spare`. */
    async balancer(name, { frontends = [{}], sku = "Standard", rules = [] } = {}) {
      const id = networkId(rig.group, `loadBalancers/${name}`);
      const properties = {
        frontendIPConfigurations: frontends.map((own, index) => ({
          name: `fe${index}`,
          properties: { subnet: { id: rig.subnetId }, ...own },
        })),
        backendAddressPools: [{ name: "pool" }, { name: "spare" }],
        loadBalancingRules: rules.map(({ frontend = 0, pool = "pool" }, index) => ({
          name: `rule${index}`,
          properties: {
            frontendIPConfiguration: { id: `${id}/frontendIPConfigurations/fe${frontend}` },
            backendAddressPool: { id: `${id}/backendAddressPools/${pool}` },
            protocol: "Tcp",
            frontendPort: 80 + index,
            backendPort: 80,
          },
        })),
      };
      await rig.arm.put(id, { location, sku: { name: sku }, properties });
      const [pool, spare] = ["pool", "spare"].map((one) => `${id}/backendAddressPools/${one}`);
      return { id, pool, spare, frontend: (index = 0) => `${id}/frontendIPConfigurations/fe${index}` };
    },
    ipMember: () => ({
      properties: {
        loadBalancerBackendAddresses: [
          { name: "one", properties: { ipAddress: "10.1.0.99", virtualNetwork: { id: rig.vnetId } } },
        ],
      },
    }),
    membersOf: async (pool) => ((await rig.arm.get(pool)).properties.backendIPConfigurations ?? []).map(({ id }) => id),
  };
  beforeAll(async () =>
    Object.assign(rig, await startArm({ onEvent: (event) => void rig.events.push(event.data.operationName) })),
  );
  beforeEach(async () => {
    await rig.arm.settings({ operationMs: 0, coreQuota: 10_000 });
    await rig.arm.request("DELETE", "/_sim/disruptions");
    const { resourceGroup: group, subnetId, vnetId } = await rig.arm.seedNetwork(`Group${++made}`);
    Object.assign(rig, { group, subnetId, vnetId });
  });
  afterEach(() => rig.arm.clearFaults());
  afterAll(() => rig.stop());
  return rig;
}
