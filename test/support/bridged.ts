import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Kubernetes, startKubernetes } from "./kubernetes.ts";
import { type Running, root, spawnTrimtab } from "./launcher.ts";
import { localRoles, startTestStack } from "./stack.ts";

export const bridgeId = "00000000-0000-0000-0000-00000000b001";
export const list = (items) => ({ apiVersion: "v1", kind: "List", items });

/** A real API server with the shipped RBAC, and a stack in which `bridgeId` is the bridge of `cluster`. */
export async function startBridged(cluster: string, flags: string[] = []) {
  const [kubernetes, stack] = await Promise.all([
    startKubernetes({ rbac: true, flags: ["--service-cluster-ip-range=10.96.0.0/16,fd00:96::/108", ...flags] }),
    startTestStack({ masters: false, settings: { TRIMTAB_ROLES: `${localRoles},${bridgeId}=bridge:${cluster}` } }),
  ]);
  await kubernetes.run(["apply", "-f", join(root, "infra/kubernetes/bridge-rbac.yaml")]);
  const file = (name: string, content: string): string => {
    writeFileSync(join(kubernetes.dir, name), content);
    return join(kubernetes.dir, name);
  };
  const renewKubeconfig = async () =>
    file(
      "bridge.kubeconfig",
      kubernetes.kubeconfigFor(
        (await kubernetes.run(["create", "token", "trimtab-bridge", "-n", "kube-system"])).trim(),
      ),
    );
  const renewToken = async (expiresInSeconds?: number) =>
    file("bridge.token", await stack.mintToken({ oid: bridgeId, expiresInSeconds }));
  const [KUBECONFIG, TRIMTAB_TOKEN_FILE] = [await renewKubeconfig(), await renewToken()];
  const running = new Set<Running>();

  function startBridge(env = {}): Running {
    const defaults = { KUBECONFIG, TRIMTAB_TOKEN_FILE, TRIMTAB_URL: stack.env.api };
    const bridge = spawnTrimtab(["bridge", "--cluster", cluster], { env: { ...defaults, ...env } });
    running.add(bridge);
    return bridge;
  }

  async function stopBridges(signal: NodeJS.Signals = "SIGTERM") {
    for (const { child } of running) child.kill(signal);
    const outcomes = await Promise.all([...running].map(({ done }) => done));
    running.clear();
    return outcomes;
  }

  async function stop() {
    await stopBridges("SIGKILL");
    await Promise.all([kubernetes.stop(), stack.stop()]);
  }

  const log = () => [...running].map(({ output }) => output.stderr).join("\n");
  return { kubernetes, stack, file, renewKubeconfig, renewToken, startBridge, stopBridges, log, stop };
}

export async function getJson(kubernetes: Kubernetes, ...words: string[]) {
  return JSON.parse(await kubernetes.run(["get", ...words, "-o", "json"]));
}
