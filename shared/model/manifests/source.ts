import { once } from "../once.ts";
import { RequestError } from "../request-error.ts";

/** Lines and columns count from 1. `source` is the raw line: it may hold secrets and control characters. */
export type Location = { line: number; column: number; source: string };

/** Where a value was written, and where its entries or items were. */
export type Place = {
  /** The offset of its key, or of the value itself if it has none. */
  offset: number;
  children?: Map<string, Place> | Place[];
  /** How a YAML scalar was written, if not in quotes. */
  style?: "plain" | "verbatim" | "unknown tag";
};

export type Placed = { value: unknown; place: Place };

/** The documents of an input, and the text that their offsets count in. */
export type Parse = { documents: Placed[]; source: Source };

/** Text that cannot be read, or could be read in two ways. */
export class ManifestError extends RequestError {
  /** The message without its line number. */
  readonly problem: string;
  readonly location: Location;

  constructor(status: 400 | 413, problem: string, location: Location) {
    super(status, `line ${location.line}, column ${location.column}: ${problem}`);
    this.problem = problem;
    this.location = location;
  }
}

export type Source = {
  text: string;
  locate: (offset: number) => Location;
  refuse: (offset: number, problem: string, status?: 400 | 413) => ManifestError;
};

export function sourceOf(text: string): Source {
  const lineStarts = once((): number[] => {
    const starts = [0];
    for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", end + 1)) starts.push(end + 1);
    return starts;
  });
  const locate = (offset: number): Location => {
    const starts = lineStarts();
    const index = lastAtMost(starts, offset);
    const start = starts[index] ?? 0;
    const end = (starts[index + 1] ?? text.length + 1) - 1;
    return { line: index + 1, column: offset - start + 1, source: text.slice(start, end) };
  };
  const refuse: Source["refuse"] = (offset, problem, status = 400) =>
    new ManifestError(status, problem, locateOnce(text, offset));
  return { text, locate, refuse };
}

/** Needs no index of the lines, of which a refused input may have millions. */
function locateOnce(text: string, offset: number): Location {
  let [line, start] = [1, 0];
  for (let at = 0; at < offset; at++) {
    if (text.charCodeAt(at) !== 10) continue;
    line++;
    start = at + 1;
  }
  const end = text.indexOf("\n", start);
  return { line, column: offset - start + 1, source: text.slice(start, end < 0 ? undefined : end) };
}

function lastAtMost(sorted: number[], bound: number): number {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((sorted[middle] ?? 0) <= bound) low = middle;
    else high = middle - 1;
  }
  return low;
}

export function childPlace({ children }: Place, key: string | number): Place | undefined {
  return Array.isArray(children) ? children[Number(key)] : children?.get(String(key));
}

/** The place of a field such as `spec.ports[0].port`, or of its nearest parent that was written. */
export function placeOfField(root: Place, field: string): Place {
  let place = root;
  for (const [, bracketed, plain] of field.matchAll(/\[([^\]]*)\]|([^.[\]]+)/g)) {
    const child = childPlace(place, bracketed ?? plain ?? "");
    if (!child) break;
    place = child;
  }
  return place;
}

export function repeatedKey(source: Source, key: string, first: Place, offset: number): ManifestError {
  const remedy = key === "apiVersion" || key === "kind" ? 'put "---" between documents, or keep one' : "keep one";
  const name = JSON.stringify(key.slice(0, 200));
  return source.refuse(
    offset,
    `duplicate key ${name}, first given on line ${source.locate(first.offset).line}; ${remedy}`,
  );
}
