import { limits, pastLimit } from "./limits.ts";
import { type Parse, type Place, type Placed, repeatedKey, type Source } from "./source.ts";

type Scan = { source: Source; at: number; values: number };

/** Thrown inside this file when the text turns out not to be JSON. */
class NotJson extends Error {}

/**
 * Reads one JSON value or several in a row, or gives undefined if the text is not JSON.
 * `JSON.parse` makes the values. The scan adds what it cannot: places, limits and duplicate keys.
 */
export function readJson(source: Source): Parse | undefined {
  const scan: Scan = { source, at: 0, values: 0 };
  const documents: Placed[] = [];
  try {
    for (let next = peek(scan); next !== undefined; next = peek(scan)) {
      if (next !== "{" && next !== "[") return undefined;
      if (documents.length === limits.documents) throw source.refuse(scan.at, pastLimit.documents, 413);
      const place = scanValue(scan, scan.at, 1);
      documents.push({ value: JSON.parse(source.text.slice(place.offset, scan.at)), place });
    }
  } catch (error) {
    if (error instanceof NotJson || (error as Error).name === "SyntaxError") return undefined;
    throw error;
  }
  return { documents, source };
}

function peek(scan: Scan): string | undefined {
  const { text } = scan.source;
  while (text[scan.at] === " " || text[scan.at] === "\n" || text[scan.at] === "\t") scan.at++;
  return text[scan.at];
}

function take(scan: Scan, mark: string): boolean {
  if (peek(scan) !== mark) return false;
  scan.at++;
  return true;
}

const literal = /[\w.+-]+/y;

function scanValue(scan: Scan, offset: number, depth: number): Place {
  const first = peek(scan);
  if (first === "{" || first === "[") {
    if (depth > limits.depth) throw scan.source.refuse(scan.at, pastLimit.depth, 413);
    scan.at++;
    return { offset, children: first === "{" ? scanEntries(scan, depth) : scanItems(scan, depth) };
  }
  if (first === '"') skipString(scan);
  else {
    literal.lastIndex = scan.at;
    if (!literal.test(scan.source.text)) throw new NotJson();
    scan.at = literal.lastIndex;
  }
  return { offset };
}

/** Steps to the next entry or item, if there is one before the closing mark. */
function hasMore(scan: Scan, close: string, seen: number): boolean {
  if (take(scan, close)) return false;
  if (seen > 0 && !take(scan, ",")) throw new NotJson();
  peek(scan);
  if (++scan.values > limits.values) throw scan.source.refuse(scan.at, pastLimit.values, 413);
  return true;
}

function scanItems(scan: Scan, depth: number): Place[] {
  const items: Place[] = [];
  while (hasMore(scan, "]", items.length)) items.push(scanValue(scan, scan.at, depth + 1));
  return items;
}

function scanEntries(scan: Scan, depth: number): Map<string, Place> {
  const entries = new Map<string, Place>();
  while (hasMore(scan, "}", entries.size)) {
    const offset = scan.at;
    skipString(scan);
    const written = scan.source.text.slice(offset, scan.at);
    const key: string = written.includes("\\") ? JSON.parse(written) : written.slice(1, -1);
    if (!take(scan, ":")) throw new NotJson();
    const first = entries.get(key);
    if (first) throw repeatedKey(scan.source, key, first, offset);
    entries.set(key, scanValue(scan, offset, depth + 1));
  }
  return entries;
}

function skipString(scan: Scan): void {
  const { text } = scan.source;
  if (text[scan.at] !== '"') throw new NotJson();
  let at = scan.at + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  if (at >= text.length) throw new NotJson();
  scan.at = at + 1;
}
