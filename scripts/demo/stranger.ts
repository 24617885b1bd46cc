// Someone other than Trimtab, working in the simulated Azure.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { poll } from "../../cli/waiting.ts";
import type { StackEnv } from "../../infra/local/stack.ts";
import { groupId, resourceId, sameText } from "../../shared/arm/id.ts";
import type { Balancer } from "../../shared/arm/network/balancer.ts";
import { textAt } from "../../shared/model/json.ts";

const location = "westeurope";
const nodeAddresses = ["10.1.0.4", "10.1.0.5", "10.1.0.6"];
const operationMs = 30_000;

export class Stranger {
  readonly #env: StackEnv;

  constructor(env: StackEnv) {
    this.#env = env;
  }

  /** Makes what the examples expect to exist. What is there from an earlier run is left as it is. */
  async seed(): Promise<void> {
    const group = { subscriptionId: this.#env.subscriptionId, resourceGroup: "shop" };
    const securityGroup = resourceId(group, "Microsoft.Network/networkSecurityGroups", "shop-nsg");
    const nodes = { addressPrefix: "10.1.0.0/24", networkSecurityGroup: { id: securityGroup } };
    await this.#ensure(groupId(group), undefined);
    await this.#ensure(securityGroup, {});
    const network = resourceId(group, "Microsoft.Network/virtualNetworks", "shop-vnet");
    await this.#ensure(network, {
      addressSpace: { addressPrefixes: ["10.1.0.0/16"] },
      subnets: [{ name: "nodes", properties: nodes }],
    });
    // Without the nodes' interfaces, Azure would hand their addresses to Services.
    for (const [index, privateIPAddress] of nodeAddresses.entries()) {
      const subnet = { id: `${network}/subnets/nodes` };
      await this.#ensure(resourceId(group, "Microsoft.Network/networkInterfaces", `node-${index}`), {
        ipConfigurations: [
          { name: "primary", properties: { subnet, privateIPAddress, privateIPAllocationMethod: "Static" } },
        ],
      });
    }
  }

  async deleteRule(balancerId: string, name: string): Promise<void> {
    const balancer = (await this.#send("GET", balancerId)) as Balancer;
    const { properties } = balancer;
    properties.loadBalancingRules = properties.loadBalancingRules?.filter((rule) => !sameText(rule.name, name));
    await this.#send("PUT", balancerId, balancer);
  }

  /** Switches the simulator's Event Grid. */
  async setEvents(events: boolean): Promise<void> {
    await this.#send("PATCH", "/_sim/settings", { events });
  }

  async #ensure(id: string, properties: object | undefined): Promise<void> {
    if (!(await this.#send("GET", id))) await this.#send("PUT", id, { location, properties });
    const succeeded = async (): Promise<boolean> =>
      textAt(await this.#send("GET", id), "properties", "provisioningState") === "Succeeded";
    if (!(await poll(operationMs, succeeded))) throw new Error(`the simulator did not finish making ${id}`);
  }

  /** Undefined for a GET of what does not exist. */
  async #send(method: string, path: string, body?: object): Promise<unknown> {
    const { arm, armCa, armToken } = this.#env;
    const version = path.includes("/providers/") ? "2024-05-01" : "2021-04-01";
    const headers = { authorization: `Bearer ${armToken}`, "content-type": "application/json" };
    const sent = request(`${arm}${path}?api-version=${version}`, { method, headers, ca: armCa, agent: false });
    const [response] = (await once(sent.end(JSON.stringify(body)), "response")) as [IncomingMessage];
    const [status = 0, answer] = [response.statusCode, await text(response)];
    if (method === "GET" && status === 404) return undefined;
    if (status >= 300) throw new Error(`the simulator answered ${status} to ${method} ${path}: ${answer}`);
    return answer ? JSON.parse(answer) : undefined;
  }
}
