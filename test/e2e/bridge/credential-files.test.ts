import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { spawnTrimtab } from "../../support/launcher.ts";
import { until } from "../../support/until.ts";

const dir = mkdtempSync(join(tmpdir(), "trimtab-credentials-"));
const tokensSeen = new Set<string>();
let url: string;

/** Plays both an empty Kubernetes cluster and Trimtab. Watches stay open. */
const server = createServer((request, response) => {
  tokensSeen.add(request.headers.authorization);
  if (request.url.includes("watch=")) return;
  const body = { metadata: { uid: "1", resourceVersion: "1" }, items: [] };
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
});

beforeAll(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  url = `http://127.0.0.1:${server.address().port}`;
});

afterAll(() => {
  server.close().closeAllConnections();
  rmSync(dir, { recursive: true });
});

function startBridge(name: string, encode: (text: string) => Buffer) {
  const kubeconfig = `# café
current-context: c
contexts: [{ name: c, context: { cluster: c, user: u } }]
clusters: [{ name: c, cluster: { server: "${url}", insecure-skip-tls-verify: true } }]
users: [{ name: u, user: { token: kube-${name} } }]
`;
  const env = { KUBECONFIG: join(dir, name), TRIMTAB_TOKEN_FILE: join(dir, `${name}.token`), TRIMTAB_URL: url };
  writeFileSync(env.KUBECONFIG, encode(kubeconfig));
  writeFileSync(env.TRIMTAB_TOKEN_FILE, encode(`trimtab-${name}\n`));
  return spawnTrimtab(["bridge", "--cluster", "shop"], { env });
}

test.each(["utf8", "utf16le"] as const)(
  "a kubeconfig and a token that Windows saved as %s are read",
  async (encoding) => {
    const bridge = startBridge(encoding, (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, encoding));
    try {
      const expected = [`Bearer kube-${encoding}`, `Bearer trimtab-${encoding}`];
      await until(() => expected.every((token) => tokensSeen.has(token)), { timeoutMs: 20_000 });
    } finally {
      bridge.child.kill("SIGKILL");
    }
  },
);

test("a kubeconfig in another encoding is refused with the cause, and is not quoted", async () => {
  const { code, stderr } = await startBridge("latin1", (text) => Buffer.from(text, "latin1")).done;
  expect([code, stderr]).toEqual([2, expect.stringMatching(/kubeconfig .* save it as UTF-8/)]);
  expect(stderr).not.toContain("kube-latin1");
});
