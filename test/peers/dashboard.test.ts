// With SCREENSHOTS set to a folder, the page is saved there in light and dark.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";
import { networkId } from "../support/arm.ts";
import { serveDashboard } from "../support/dashboard.ts";
import { root } from "../support/launcher.ts";
import { startTestStack, type TestStack } from "../support/stack.ts";
import { tool } from "../support/tools.ts";

const edge = networkId("shop", "loadBalancers/edge");
const quietFlags = ["gpu", "quic", "background-networking", "component-update", "sync"].map(
  (name) => `--disable-${name}`,
);

let stack: TestStack;
let dashboard: Awaited<ReturnType<typeof serveDashboard>>;
let browser: Browser;
let page: Page;
const complaints = [];

const run = async (words, options?) => expect(await stack.cli(words, options)).toMatchObject({ code: 0 });
const names = () => page.locator("#objects th[scope=row]").allInnerTexts();
const card = (name) => page.locator(".balancer", { has: page.getByRole("heading", { name, exact: true }) });

/** Someone adds a NAT rule of their own to edge, and changes a Service's probe, which Trimtab puts back. */
async function meddle() {
  await stack.arm.edit(edge, ({ properties }) => {
    const frontendIPConfiguration = { id: `${edge}/frontendIPConfigurations/fe` };
    const ssh = { frontendIPConfiguration, protocol: "Tcp", frontendPort: 2222, backendPort: 22 };
    properties.inboundNatRules = [{ name: "ssh", properties: ssh }];
  });
  await stack.arm.edit(networkId("shop", "loadBalancers/kubernetes-internal"), ({ properties }) => {
    Object.assign(properties.probes[0].properties, { requestPath: "/", intervalInSeconds: 30 });
  });
  await stack.idle();
  await stack.sweep();
}

beforeAll(async () => {
  stack = await startTestStack();
  await stack.arm.seedNetwork("shop");
  await run(["apply", "-f", "examples"]);
  await meddle();
  dashboard = await serveDashboard(stack);
  browser = await chromium.launch({ executablePath: tool("chromium"), args: [...quietFlags, "--no-first-run"] });
  page = await browser.newPage();
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && complaints.push(message.text()));
  page.on("request", (request) => request.url().startsWith(dashboard.url) || complaints.push(request.url()));
});

afterAll(async () => {
  await browser?.close();
  await dashboard?.stop();
  await stack?.stop();
});

beforeEach(async () => {
  await page.setViewportSize({ width: 1220, height: 900 });
  await page.goto(dashboard.url);
});

afterEach(() => {
  expect(complaints.splice(0)).toEqual([]);
});

test("draws objects, load balancers with foreign parts marked, masters and history", async () => {
  expect(await page.locator("h1").innerText()).toBe("Everything is Ready");
  expect(await names()).toEqual(
    expect.arrayContaining(["kubernetes", "default/web", "default/orders", "edge", "shop"]),
  );
  const flow = await card("kubernetes-internal").locator(".main").allInnerTexts();
  expect(flow).toEqual([expect.stringMatching(/^10\.1\./), "TCP 8080 → 8080", "HTTP 30880 /healthz", "kubernetes"]);
  expect(await page.locator(".node.foreign").allInnerTexts()).toEqual([
    expect.stringMatching(/2222 → 22\s+foreign\s+NAT rule ssh/),
  ]);
  const zones = (section) => page.locator(`#${section} .card`).last().locator(".zones > div").allInnerTexts();
  const oneInEach = (text) => [1, 2, 3].map((zone) => expect.stringMatching(`^Zone ${zone}\\s+${text}`));
  expect(await zones("masters")).toEqual(oneInEach("k8s-master\\S+\\s+Ready"));
  expect(await zones("workers")).toEqual(oneInEach("k8s-market-general\\S+\\s+Joined"));
  expect(await page.locator("#history .diff").innerText()).toContain('requestPath = "/" → "/healthz"');
});

test.each([
  ["light", "rgb(246, 247, 249)"],
  ["dark", "rgb(17, 20, 24)"],
])("follows the system's %s scheme", async (colorScheme, background) => {
  await page.emulateMedia({ colorScheme });
  expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe(background);
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${colorScheme}.png`), fullPage: true });
});

test("fits a phone", async () => {
  await page.setViewportSize({ width: 375, height: 700 });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(375);
});

test("filters from the keyboard, and keeps the filter in its address", async () => {
  await page.keyboard.type("/ORDERS");
  await stack.until(async () => (await names()).join() === "default/orders");
  expect(await page.locator(".balancer h3").allInnerTexts()).toEqual(["kubernetes-internal"]);
  await page.reload();
  expect(await names()).toEqual(["default/orders"]);
  for (const key of ["/", "Tab", "Space"]) await page.keyboard.press(key);
  await page.getByText("Nothing matches the filter.").waitFor();
});

test("shows new drift by itself, keeps focus and closed details, and shows markup as text", async () => {
  const hostile = '"><img src=x onerror=alert(1)>';
  await page.locator("#history summary").focus();
  await page.keyboard.press("Enter");
  const entry = await page.locator("#history details").getAttribute("id");
  const manifest = readFileSync(join(root, "examples/edge.yaml"), "utf8");
  await run(["apply", "-f", "-"], {
    stdin: manifest.replace("name: edge", "name: edge\n  annotations: { trimtab/drift: report }"),
  });
  await stack.arm.edit(edge, (balancer) => {
    balancer.tags.team = hostile;
    balancer.properties.probes[0].properties.port = 81;
  });
  await stack.sweep();

  await card("edge").locator(".node.drifted", { hasText: "TCP 81" }).waitFor();
  expect(await page.locator("h1").innerText()).toMatch(/^1 of \d+ objects needs attention$/);
  expect((await names())[0]).toBe("edge");
  expect(await page.locator("#objects .diff").innerText()).toContain("<img src=x");
  expect(await page.locator("main img").count()).toBe(0);
  expect(
    await page.evaluate("[document.activeElement.parentElement.id, document.activeElement.parentElement.open]"),
  ).toEqual([entry, false]);
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, "drift.png"), fullPage: true });
});

test("says so when it can no longer refresh, and keeps what it showed", async () => {
  expect(await dashboard.stop()).toMatchObject({ code: 0 });
  await page.getByRole("alert").getByText("trimtab dashboard has stopped").waitFor();
  expect(await names()).toContain("edge");
});
