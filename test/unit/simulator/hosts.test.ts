// The hook for real hosts, with a stand-in for them.
import type { CloudUpdate, Hosts } from "../../../infra/local/arm/compute/hosts.ts";
import { uniformScaleSet, virtualMachine } from "../../support/machines.ts";
import { startArm } from "../../support/simulator.ts";
import { until } from "../../support/until.ts";

const updates: CloudUpdate[] = [];
const run = jest.fn<ReturnType<Hosts["run"]>, Parameters<Hosts["run"]>>();
const customData = btoa("#cloud-config");
let simulated: Awaited<ReturnType<typeof startArm>>;
let vm: string;
let instance: string;

const post = async (path: string, body?: unknown) =>
  simulated.arm.settle(await simulated.arm.request("POST", path, body));
const script = { commandId: "RunShellScript", script: ["hostname"] };

beforeAll(async () => {
  simulated = await startArm({
    hosts: { update: (update) => updates.push(update), run },
    settings: { operationMs: 0 },
  });
  const { subnetId } = await simulated.arm.seedNetwork("hosts");
  const { nic, machine } = virtualMachine({ name: "one", subnetId });
  const set = uniformScaleSet({ name: "many", subnetId, capacity: 1 });
  for (const { id, body } of [nic, machine, set]) await simulated.arm.put(id, body);
  [vm, instance] = [machine.id, `${set.id}/virtualMachines/0`];
});
afterAll(() => simulated.stop());

test("the hosts learn of each machine and instance, with its custom data", () => {
  expect(updates.at(-1).machines).toEqual([vm, instance].map((id) => ({ id, power: "running", customData })));
});

test("they are told of a restart once", async () => {
  await post(`${vm}/restart`);
  await post(`${vm}/start`);
  expect(updates.flatMap(({ disruptions }) => disruptions)).toEqual([{ id: vm, kind: "restart", cause: "action" }]);
});

test("a run command lasts as long as its script, and keeps the end of the output", async () => {
  const { promise, resolve: finish } = Promise.withResolvers();
  run.mockReturnValueOnce(promise);
  const reply = await simulated.arm.request("POST", `${instance}/runCommand`, script);
  await until(() => run.mock.calls.length > 0);
  expect(run).toHaveBeenCalledWith(instance, { text: "hostname", parameters: [] });
  expect((await simulated.arm.get(reply.headers["azure-asyncoperation"])).status).toBe("InProgress");
  finish({ exitCode: 0, stdout: `lost${"x".repeat(4096)}`, stderr: "" });
  const { properties } = await simulated.arm.settle(reply);
  expect(properties.output.value[0].message).toContain(`[stdout]\n${"x".repeat(4096)}\n`);
});

test("a run command fails if its host goes down", async () => {
  run.mockRejectedValueOnce(new Error("one is down"));
  expect(await post(`${vm}/runCommand`, script)).toMatchObject({
    status: "Failed",
    error: { code: "VMAgentStatusCommunicationError" },
  });
});

test("a managed run command reports the host's exit code", async () => {
  run.mockResolvedValueOnce({ exitCode: 3, stdout: "", stderr: "no" });
  const id = `${vm}/runCommands/check`;
  await simulated.arm.put(id, { location: "westeurope", properties: { source: { script: "exit 3" } } });
  const { instanceView } = (await simulated.arm.get(`${id}?$expand=instanceView`)).properties;
  expect(instanceView).toMatchObject({ executionState: "Failed", exitCode: 3, error: "no" });
});
