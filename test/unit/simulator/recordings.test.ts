import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { collectionOf, GUID, lastSegment, parseAddress } from "../../../infra/local/arm/ids.ts";
import { typeNamed } from "../../../infra/local/arm/types.ts";
import { startArm } from "../../support/simulator.ts";

// Real ARM traffic from public repositories. It is not ours to ship, so these tests are skipped without it.
function scenariosIn(name) {
  const file = resolve("../shared/recordings", name);
  const lines = existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : [];
  const exchanges = lines.map((line) => JSON.parse(line));
  return [...Map.groupBy(exchanges, ({ scenario }) => scenario)];
}

const NO_REQUEST = "the request that caused it was not recorded";

/** Not replayed. machines.test.ts provokes the three refusals and a failed operation by other means. */
const LEFT_OUT = {
  "vm-immutable-property": NO_REQUEST,
  "vm-quota": NO_REQUEST,
  "vm-bad-parameter-and-poll-500": NO_REQUEST,
  "operation-failed": NO_REQUEST,
  "put-504": NO_REQUEST,
};

/** Statuses that differ from those of the same request in every other recording. */
const ODD_STATUSES = { "vnet-crud 5": 200, "nic-crud 10": 202, "nat-gateway 1": 201, "nat-gateway 2": 201 };

/** Only the status and headers count. That address was left from an earlier run. */
const BODY_UNJUDGED = /^nat-gateway 2 /;

/** The recordings have zeroes for the GUID in an alias, and in the name of a private link service's interface. */
const withoutGuid = (value) =>
  typeof value === "string" ? value.replace(/(?<=\.)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/, "GUID") : value;

/** A policy of the recorded subscription stamps each group. */
const BY_POLICY = /^\.tags\.created(At)?$/i;

/** Only the type is compared: ids, clocks, prose, and states, since the simulator never finishes a write early. */
const VOLATILE =
  /\.(etag|resourceGuid|internalId|vmId|message|description|provisioningState|ipAddress|macAddress|internalDomainNameSuffix|exactVersion|timeCreated|startTime|endTime|time|osName|osVersion|vmAgentVersion)$|^\.disks\.\d+\.name$|osDisk\.(name|managedDisk\.id)$/;

/** Where recordings from before 2022 differ from today's, which the simulator follows. */
const OUTDATED =
  /\.(enableVmProtection|privateEndpointNetworkPolicies)$|frontendIPConfigurations\.\d+\.properties\.privateIPAddressVersion$/;

/** The reply to a PUT leaves these out in Azure, and has them in the simulator. */
const EARLY = /\.(virtualMachines|osDisk\.managedDisk\.id)$/;

function leaves(value, path = "") {
  if (typeof value !== "object" || value === null) return value === undefined ? [] : [[path, value]];
  const entries = Object.entries(value);
  if (entries.length === 0) return [[path, Array.isArray(value) ? "[]" : "{}"]];
  return entries.flatMap(([key, field]) => leaves(field, `${path}.${key}`));
}

/** Today's recordings must match field for field. Older ones lack newer fields, so those may be extra. */
function differences(recorded, simulated, isRecent) {
  const [real, ours] = [recorded, simulated].map(
    (body) =>
      new Map(
        leaves(body || undefined).map(([path, value]) => [
          path,
          VOLATILE.test(path) || GUID.test(value) ? typeof value : withoutGuid(value),
        ]),
      ),
  );
  const paths = new Set([...real.keys(), ...(isRecent ? [...ours.keys()].filter((path) => !EARLY.test(path)) : [])]);
  return [...paths]
    .filter((path) => !BY_POLICY.test(path))
    .filter((path) => (isRecent || !OUTDATED.test(path)) && real.get(path) !== ours.get(path))
    .map((path) => `${path} is ${real.get(path)} in Azure and ${ours.get(path)} here`);
}

const withoutQuery = (path) => path.split("?")[0];
const isPoll = (path) => /\/\w*operation(s|results|statuses)\//i.test(path);
const groupIn = (path) => /^\/subscriptions\/[^/]+\/resourceGroups\/[^/]+/i.exec(path)?.[0];

/** Some recordings are excerpts. These make, just before a step, what its authors made off the record. */
function standIns(arm, group, location) {
  const network = (rest) => `${group}/providers/Microsoft.Network/${rest}`;
  async function nic(name, extra = {}, own = {}) {
    const subnets = [{ name: "s", properties: { addressPrefix: "10.9.0.0/24" } }];
    const vnet = await arm.put(network("virtualNetworks/stand-in"), {
      location,
      properties: { addressSpace: { addressPrefixes: ["10.9.0.0/16"] }, subnets },
    });
    const properties = { subnet: { id: `${vnet.id}/subnets/s` }, ...extra };
    await arm.put(network(`networkInterfaces/${name}`), {
      location,
      properties: { ipConfigurations: [{ name: "primary", properties }], ...own },
    });
  }
  async function machines(steps) {
    const attached = steps.map(({ response }) => response.body).filter((body) => body?.properties?.virtualMachine);
    for (const [id, nicId] of new Map(attached.map((body) => [body.properties.virtualMachine.id, body.id]))) {
      const properties = {
        hardwareProfile: { vmSize: "Standard_A1" },
        networkProfile: { networkInterfaces: [{ id: nicId }] },
        osProfile: { computerName: "vm", adminUsername: "ops", adminPassword: "any" },
        storageProfile: { imageReference: {}, osDisk: { createOption: "FromImage" } },
      };
      await arm.put(id, { location, properties });
    }
  }
  async function balancerWithMembers([{ request, response }]) {
    const body = structuredClone(response.body);
    const [pool] = body.properties.backendAddressPools;
    const members = pool.properties.backendIPConfigurations;
    delete pool.properties.backendIPConfigurations;
    await arm.put(body.properties.frontendIPConfigurations[0].properties.publicIPAddress.id, { location });
    await arm.put(withoutQuery(request.path), body);
    for (const { id } of members)
      await nic(id.split("/").at(-3), { loadBalancerBackendAddressPools: [{ id: pool.id }] });
  }
  return {
    "lb-internal-pool-dropped 9": machines,
    "lb-put-keeps-nic-members 1": balancerWithMembers,
    "nsg-rules 4": ([
      ,
      ,
      ,
      {
        response: { body },
      },
    ]) => nic(body.properties.networkInterfaces[0].id.split("/").at(-1), {}, { networkSecurityGroup: { id: body.id } }),
    "vm-in-availability-set 2": (steps) =>
      nic(steps[1].request.body.properties.networkProfile.networkInterfaces[0].id.split("/").at(-1)),
  };
}

async function replay(arm, steps) {
  const group = groupIn(withoutQuery(steps[0].request.path));
  const { location } = steps[0].response.body;
  // The second recording makes its groups on the record.
  const makesGroup = withoutQuery(steps[0].request.path) === group;
  if (!makesGroup) await arm.put(group, { location });
  const found = [];
  let lastWrite = { headers: {} };
  for (const { scenario, step, request, response } of steps) {
    const label = `${scenario} ${step}`;
    // An operation is held for as long as the recording shows it in progress.
    if (response.body?.status !== "InProgress") await arm.clearFaults().then(() => arm.settle(lastWrite));
    await standIns(arm, group, location)[label]?.(steps);
    if (request.method !== "GET") await arm.fault({ pathPattern: "", effect: { type: "holdOperation" } });
    const path = isPoll(request.path)
      ? lastWrite.headers[/operationresults/i.test(request.path) ? "location" : "azure-asyncoperation"]
      : request.path;
    const reply = await arm.request(request.method, path, request.body ?? undefined, request.headers);
    if (request.method !== "GET") lastWrite = reply;

    const status = ODD_STATUSES[label] ?? response.status;
    const isRecent = scenario.endsWith("-crud") || makesGroup;
    const headers = ["etag", "location", ...(isRecent ? ["azure-asyncoperation"] : [])];
    const missing = headers.filter((name) => response.headers?.[name] && !reply.headers[name]);
    const problems = [
      ...(reply.status === status ? [] : [`status ${reply.status}, not ${status}`]),
      ...missing.map((name) => `no ${name} header`),
      // A reply of 202 has only part of the resource.
      ...(BODY_UNJUDGED.test(`${label} ${withoutQuery(request.path)}`)
        ? []
        : differences(response.body, reply.body, isRecent && status !== 202)),
    ];
    found.push(...problems.map((problem) => `step ${step}: ${problem}`));
  }
  return found;
}

function testReplay(name, steps, label = `${steps.length}`) {
  test(`${name} (${label} exchanges)`, async () => {
    const { arm, stop } = await startArm();
    try {
      await arm.settings({ operationMs: 0 });
      expect(await replay(arm, steps)).toEqual([]);
    } finally {
      await stop();
    }
  });
}

const first = scenariosIn("arm-exchanges.jsonl");

(first.length > 0 ? describe : describe.skip)("the simulator answers as Azure was recorded to", () => {
  test("in all but six exchanges, which have no recorded request", () => {
    expect(first.flatMap(([name, steps]) => (name in LEFT_OUT ? steps : []))).toHaveLength(6);
  });

  for (const [name, steps] of first) if (!(name in LEFT_OUT)) testReplay(name, steps);
});

/** The steps on types that the simulator has, so a new type is replayed as soon as it is in the catalogue. */
function simulated(steps) {
  let isWriteSimulated = false;
  return steps.filter(({ request: { method, path } }) => {
    if (isPoll(path)) return isWriteSimulated;
    const { type } = parseAddress(withoutQuery(path));
    const isSimulated = Boolean(typeNamed(type) ?? typeNamed(collectionOf(type))?.reads?.[lastSegment(type)]);
    if (method !== "GET") isWriteSimulated = isSimulated;
    return isSimulated;
  });
}

const second = scenariosIn("arm-exchanges-2.jsonl").map(([name, steps]) => [name, steps, simulated(steps)]);

(second.length > 0 ? describe : describe.skip)("and as in the second recording, for the types that it has", () => {
  const [all, replayed] = [1, 2].map((column) => second.flatMap((row) => row[column]).length);

  test(`which is ${replayed} of ${all} exchanges`, () => expect(replayed).toBeGreaterThanOrEqual(150));

  for (const [name, steps, kept] of second) testReplay(name, kept, `${kept.length} of ${steps.length}`);
});
