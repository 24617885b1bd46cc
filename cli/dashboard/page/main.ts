// Runs in the browser. The server draws the page; this fetches it again and swaps in what changed,
// without moving the reader's focus or closing what they opened.

const refreshMs = 3000;
const typingMs = 150;

function element<T extends Element>(selector: string): T {
  const found = document.querySelector<T>(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return found;
}

const form = element<HTMLFormElement>("form");
const search = element<HTMLInputElement>("[name=q]");
const attention = element<HTMLInputElement>("[name=attention]");
const live = element<HTMLInputElement>("#live");
const problem = element<HTMLElement>("#problem");
const main = element<HTMLElement>("main");

let latest: AbortController | undefined;
let timer: number | undefined;
let freshAt = new Date();

function address(): string {
  const query = new URLSearchParams({
    ...(search.value && { q: search.value }),
    ...(attention.checked && { attention: "on" }),
  });
  return query.size > 0 ? `/?${query}` : "/";
}

async function refresh(): Promise<void> {
  latest?.abort();
  const mine = new AbortController();
  latest = mine;
  try {
    const response = await fetch(address(), { signal: mine.signal });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok) show(fresh);
    else complain(fresh.querySelector("#problem")?.textContent ?? `The dashboard answered ${response.status}`);
  } catch {
    if (mine.signal.aborted) return;
    complain("trimtab dashboard has stopped");
  }
  schedule(tick, refreshMs);
}

function tick(): void {
  if (live.checked && !document.hidden) void refresh();
  else schedule(tick, refreshMs);
}

function schedule(next: () => unknown, delayMs: number): void {
  clearTimeout(timer);
  timer = setTimeout(next, delayMs);
}

function complain(reason: string): void {
  const text = `${reason}. What you see is from ${freshAt.toLocaleTimeString()}.`;
  if (problem.textContent !== text) problem.textContent = text;
}

function show(fresh: Document): void {
  freshAt = new Date();
  problem.textContent = "";
  for (const details of fresh.querySelectorAll("details")) {
    const old = document.getElementById(details.id);
    if (old instanceof HTMLDetailsElement) details.open = old.open;
  }
  const focused = main.contains(document.activeElement) ? keyOf(document.activeElement) : undefined;
  patch(main, fresh.querySelector("main") ?? main);
  if (focused === undefined || keyOf(document.activeElement) === focused) return;
  const focusable = [...main.querySelectorAll<HTMLElement>("a, summary, [tabindex]")];
  focusable.find((each) => keyOf(each) === focused)?.focus({ preventScroll: true });
}

/** A key that identifies a control even if a refresh moves it. */
function keyOf(control: Element | null): string {
  const own = control?.getAttribute("href") ?? control?.getAttribute("aria-label");
  return `${control?.closest("[id]")?.id} ${own}`;
}

/** Changes only the nodes that differ, which keeps selected text and scroll positions. */
function patch(old: Node, fresh: Node): void {
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  for (const [index, next] of news.entries()) {
    const current = olds[index];
    if (!current) old.appendChild(next);
    else if (current.isEqualNode(next)) continue;
    else if (current.cloneNode().isEqualNode(next.cloneNode())) patch(current, next);
    else current.replaceWith(next);
  }
  for (const extra of olds.slice(news.length)) extra.remove();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  history.replaceState(null, "", address());
  schedule(refresh, typingMs);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
  search.select();
});
document.addEventListener("visibilitychange", tick);
schedule(tick, refreshMs);
