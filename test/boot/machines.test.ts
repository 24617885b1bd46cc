// The rig itself: machines that a stranger makes, with no Kubernetes on them.
import { randomUUID } from "node:crypto";
import { groupId, networkId, SUBSCRIPTION } from "../support/arm.ts";
import { uniformScaleSet, virtualMachine } from "../support/machines.ts";
import { until } from "../support/until.ts";
import { eventually } from "./rig/cluster.ts";
import { run } from "./rig/exec.ts";
import { minutes, type Rig, startRig } from "./rig/rig.ts";
import { TRIMTAB_URL } from "./rig/services/internet.ts";

jest.setTimeout(minutes(5));

const group = groupId("plain");
const location = "westeurope";
const identityId = (name: string) => `${group}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/${name}`;
const customData = btoa("#cloud-config\nruncmd:\n  - echo first >>/var/boots\n");
const imds = "curl -sS -H Metadata:true http://169.254.169.254/metadata";

let rig: Rig;
let arm: Rig["stack"]["arm"];
let network: Awaited<ReturnType<typeof arm.seedNetwork>>;

async function act(id: string, action: string, body?: unknown) {
  const outcome = await arm.settle(await arm.request("POST", `${id}/${action}`, body));
  expect(outcome.status).toBe("Succeeded");
  return outcome;
}

async function runCommand(id: string, script: string): Promise<string> {
  const outcome = await act(id, "runCommand", { commandId: "RunShellScript", script: [script] });
  return /\[stdout\]\n(.*)\n\[stderr\]/s.exec(outcome.properties.output.value[0].message)[1].trim();
}

beforeAll(async () => {
  rig = await startRig();
  arm = rig.stack.arm;
  network = await arm.seedNetwork("plain");
});
afterAll(() => rig?.stop());

describe("a VM", () => {
  let id: string;
  const bootId = () => runCommand(id, "cat /proc/sys/kernel/random/boot_id");

  test("boots from its custom data, with its interface's addresses and its data disk", async () => {
    const { nic, machine } = virtualMachine({ name: "one", subnetId: network.subnetId });
    id = machine.id;
    nic.body.properties.ipConfigurations.push({ name: "second", properties: { subnet: { id: network.subnetId } } });
    machine.body.properties.osProfile.customData = customData;
    machine.body.properties.storageProfile.dataDisks = [{ lun: 0, createOption: "Empty", diskSizeGB: 32 }];
    await arm.put(nic.id, nic.body);
    await arm.put(id, { ...machine.body, zones: ["2"] });

    expect(await runCommand(id, "cloud-init status --wait >/dev/null; echo $? $(cloud-id) $(hostname)")).toBe(
      "0 azure one",
    );
    expect(await runCommand(id, "cat /var/boots")).toBe("first");
    expect((await runCommand(id, "hostname -I")).split(" ").sort()).toEqual(["10.1.0.4", "10.1.0.5"]);
    const format = "mkfs.ext4 -q -L data /dev/disk/azure/scsi1/lun0 && echo LABEL=data /srv ext4 nofail >>/etc/fstab";
    expect(await runCommand(id, `${format} && mount /srv && echo kept | tee /srv/file`)).toBe("kept");
  });

  test("reads its own metadata, and gets no token without an identity", async () => {
    const compute = JSON.parse(await runCommand(id, `${imds}/instance/compute?api-version=2021-02-01`));
    expect(compute).toMatchObject({ resourceId: id, zone: "2", location, vmSize: "Standard_D2s_v3" });
    const token = `${imds}/identity/oauth2/token -G -d api-version=2018-02-01 -d resource=https://vault.azure.net`;
    expect(await runCommand(id, token)).toContain("Identity not found");
  });

  test("gives only the last 4 KB of a run command's output", async () => {
    const output = await runCommand(id, "seq 2000 | tr -d '\\n'");
    expect([output.length, output.slice(-4)]).toEqual([4096, "2000"]);
  });

  test("boots again when it is restarted, resized or started, or asks to, and keeps its disks", async () => {
    const boots = [await bootId()];
    await act(id, "restart");
    boots.push(await bootId());
    await arm.patch(id, { properties: { hardwareProfile: { vmSize: "Standard_D4s_v3" } } });
    boots.push(await bootId());
    await act(id, "deallocate");
    await expect((await rig.host("one")).sh("true")).rejects.toThrow("is down");
    await act(id, "start");
    boots.push(await bootId());
    expect(new Set(boots).size).toBe(4);
    await runCommand(id, "systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot");
    await until(async () => (await bootId()) !== boots.at(-1));
    expect(await runCommand(id, "cat /var/boots /srv/file")).toBe("first\nkept");
  });

  test("leaves no host and no loop device when it is deleted", async () => {
    const host = await rig.host("one");
    await arm.delete(id);
    await host.settled();
    expect(rig.hosts()).toEqual([]);
    expect((await run("losetup", ["--list"])).stdout).not.toContain(process.env.TRIMTAB_BOOT_RUN);
  });
});

describe("a scale set", () => {
  const balancerId = (name: string) => networkId("plain", `loadBalancers/${name}`);
  const poolOf = (name: string) => `${balancerId(name)}/backendAddressPools/all`;
  const vaultId = `${group}/providers/Microsoft.KeyVault/vaults/plain-vault`;
  const internalAddress = "10.1.1.1";
  let setId: string;
  let publicAddress: string;

  /** Port 80 goes to 8080, and port 8081 has floating IP. */
  function balancer(name: string, frontend: object) {
    const child = (path: string) => ({ id: `${balancerId(name)}/${path}` });
    const shared = {
      frontendIPConfiguration: child("frontendIPConfigurations/front"),
      backendAddressPool: { id: poolOf(name) },
      probe: child("probes/web"),
      protocol: "Tcp",
    };
    const properties = {
      frontendIPConfigurations: [{ name: "front", properties: frontend }],
      backendAddressPools: [{ name: "all" }],
      probes: [{ name: "web", properties: { protocol: "Http", port: 8080, requestPath: "/up", intervalInSeconds: 5 } }],
      loadBalancingRules: [
        { name: "web", properties: { ...shared, frontendPort: 80, backendPort: 8080 } },
        { name: "floating", properties: { ...shared, frontendPort: 8081, backendPort: 8081, enableFloatingIP: true } },
      ],
    };
    return arm.put(balancerId(name), { location, sku: { name: "Standard" }, properties });
  }

  const calls = (target: string) =>
    `for _ in $(seq 16); do curl -s --max-time 1 http://${target}/name || echo lost; done`;
  const distinct = (lines: string) => [...new Set(lines.trim().split("\n"))].sort();
  const answersAt = async (target: string) => distinct((await run("sh", ["-c", calls(target)])).stdout);

  test("boots each instance, which gets tokens only for the set's identity", async () => {
    const ip = { location, sku: { name: "Standard" }, properties: { publicIPAllocationMethod: "Static" } };
    const { id: ipId, properties } = await arm.put(networkId("plain", "publicIPAddresses/front"), ip);
    publicAddress = properties.ipAddress;
    await balancer("public", { publicIPAddress: { id: ipId } });
    const inside = { privateIPAllocationMethod: "Static", privateIPAddress: internalAddress };
    await balancer("internal", { subnet: { id: network.subnetId }, ...inside });
    const [own, other] = [
      await arm.put(identityId("own"), { location }),
      await arm.put(identityId("other"), { location }),
    ];
    const set = uniformScaleSet({ name: "web", subnetId: network.subnetId, pools: ["public", "internal"].map(poolOf) });
    set.body.properties.virtualMachineProfile.osProfile.customData = customData;
    setId = set.id;
    await arm.put(setId, { ...set.body, identity: { type: "UserAssigned", userAssignedIdentities: { [own.id]: {} } } });

    const tokenFor = ({ properties: { clientId } }) =>
      `${imds}/identity/oauth2/token -G -d api-version=2018-02-01 -d resource=https://vault.azure.net -d client_id=${clientId}`;
    const instance = `${setId}/virtualMachines/1`;
    expect(await runCommand(instance, "cloud-init status --wait >/dev/null; hostname; cat /var/boots")).toBe(
      "web000001\nfirst",
    );
    expect(await runCommand(instance, tokenFor(other))).toContain("Identity not found");
    expect(await runCommand(instance, tokenFor(own))).toContain("access_token");
  });

  test("is held to its roles by the vault, and reaches Trimtab's API", async () => {
    const host = await rig.host("web000000");
    const { tenantId } = rig.stack.env;
    const settings = { tenantId, sku: { family: "A", name: "standard" }, enableRbacAuthorization: true };
    const { vaultUri } = (await arm.put(vaultId, { location, properties: settings })).properties;
    const statusOf = (url: string, audience: string) =>
      host.sh(`token=$(${imds}/identity/oauth2/token -G -d api-version=2018-02-01 -d resource=${audience} | cut -d'"' -f4)
        curl -sS -o /dev/null -w '%{http_code}' -H "Authorization: Bearer $token" '${url}'`);
    const read = () => statusOf(`${vaultUri}secrets/absent?api-version=7.4`, "https://vault.azure.net");
    expect(await read()).toBe("403");
    const secretsUser = `${SUBSCRIPTION}/providers/Microsoft.Authorization/roleDefinitions/4633458b-17de-408a-b874-0445c86b69e6`;
    const [{ principalId }] = host.machine.identities;
    await arm.put(`${vaultId}/providers/Microsoft.Authorization/roleAssignments/${randomUUID()}`, {
      properties: { roleDefinitionId: secretsUser, principalId, principalType: "ServicePrincipal" },
    });
    await until(async () => (await read()) === "404");
    // Trimtab accepts the token, and has given this identity no role.
    expect(await statusOf(`${TRIMTAB_URL}/v1/status`, "api://trimtab")).toBe("403");
  });

  test("is reached through a load balancer as its security rules and probes allow", async () => {
    for (const host of rig.hosts()) {
      await host.sh(`cd /srv; hostname >name; touch up; ip address add ${publicAddress}/32 dev lo
        for port in 8080 8081; do systemd-run --same-dir python3 -m http.server $port; done`);
    }
    await eventually(async () => expect(await answersAt(internalAddress)).toEqual(["web000000", "web000001"]));
    expect((await run("curl", ["--max-time", "2", `http://${publicAddress}/name`])).code).toBe(28);
    const everything = { sourceAddressPrefix: "*", sourcePortRange: "*", destinationAddressPrefix: "*" };
    const allow = { access: "Allow", direction: "Inbound", protocol: "Tcp", priority: 100, ...everything };
    await arm.put(`${network.securityGroupId}/securityRules/web`, {
      properties: { ...allow, destinationPortRange: "8080-8081" },
    });
    await eventually(async () => expect(await answersAt(publicAddress)).toEqual(["web000000", "web000001"]));
    expect(await answersAt(`${publicAddress}:8081`)).toEqual(["web000000", "web000001"]);
    await (await rig.host("web000001")).sh("rm /srv/up");
    await eventually(async () => expect(await answersAt(publicAddress)).toEqual(["web000000"]));
  });

  test("loses a call that an internal load balancer sends back to its caller", async () => {
    const [serving, other] = rig.hosts();
    expect(distinct(await other.sh(calls(internalAddress)))).toEqual(["web000000"]);
    await expect(serving.sh(`curl -sS --max-time 2 http://${internalAddress}/name`)).rejects.toThrow("timed out");
  });

  test("gives a reimaged instance a new OS disk, and removes the host of one that it scales in", async () => {
    await act(`${setId}/virtualMachines/0`, "reimage");
    expect(await runCommand(`${setId}/virtualMachines/0`, "ls /srv")).toBe("");
    await arm.patch(setId, { sku: { capacity: 1 } });
    expect(rig.hosts().map(({ machine }) => machine.hostName)).toEqual(["web000000"]);
  });
});
