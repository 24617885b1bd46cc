import { visit } from "jsonc-parser";
import { limits, pastLimit } from "./limits.ts";
import { type Parse, type Place, type Placed, repeatedKey, type Source } from "./source.ts";

/**
 * Reads one JSON value or several in a row, or gives undefined if the text is not JSON.
 * `JSON.parse` makes the values, and jsonc-parser finds where each was written.
 */
export function readJson(source: Source): Parse | undefined {
  const { text } = source;
  const documents: Placed[] = [];
  let values = 0;
  const countValue = (offset: number): void => {
    if (++values > limits.values) throw source.refuse(offset, pastLimit.values, 413);
  };
  try {
    for (let start = skipSpace(text, 0); start < text.length; ) {
      if (text[start] !== "{" && text[start] !== "[") return undefined;
      if (documents.length === limits.documents) throw source.refuse(start, pastLimit.documents, 413);
      const { place, end } = locateDocument(source, start, countValue);
      documents.push({ value: JSON.parse(text.slice(start, end)), place });
      start = skipSpace(text, end);
    }
  } catch (error) {
    if ((error as Error).name === "SyntaxError") return undefined;
    throw error;
  }
  return { documents, source };
}

function skipSpace(text: string, from: number): number {
  const found = text.slice(from).search(/[^ \t\n]/);
  return found < 0 ? text.length : from + found;
}

/** The places in the map or list that begins at `start`, and the offset after it. Enforces limits and unique keys. */
function locateDocument(
  source: Source,
  start: number,
  countValue: (offset: number) => void,
): { place: Place; end: number } {
  const root: Place = { offset: start };
  const open: NonNullable<Place["children"]>[] = [];
  let current = root;
  let end = start;

  // An entry of a map already has its place, at its key. An item of a list gets one here.
  const beginValue = (at: number): void => {
    const parent = open.at(-1);
    if (!Array.isArray(parent)) return;
    countValue(start + at);
    current = { offset: start + at };
    parent.push(current);
  };
  const beginCollection = (at: number, children: Map<string, Place> | Place[]): void => {
    beginValue(at);
    if (open.push(children) > limits.depth) throw source.refuse(start + at, pastLimit.depth, 413);
    current.children = children;
  };
  const endCollection = (at: number): void => {
    open.pop();
    end = start + at + 1;
  };
  const beginEntry = (key: string, at: number): void => {
    const entries = open.at(-1) as Map<string, Place>;
    countValue(start + at);
    const first = entries.get(key);
    if (first) throw repeatedKey(source, key, first, start + at);
    current = { offset: start + at };
    entries.set(key, current);
  };

  visit(
    source.text.slice(start),
    {
      onObjectBegin: (at: number): void => beginCollection(at, new Map()),
      onArrayBegin: (at: number): void => beginCollection(at, []),
      onObjectEnd: endCollection,
      onArrayEnd: endCollection,
      onObjectProperty: beginEntry,
      onLiteralValue: (_value: unknown, at: number): void => beginValue(at),
      onError: (): void => {
        // The parser also reports whatever follows the document, which the caller reads next.
        if (open.length > 0) throw new SyntaxError("not JSON");
      },
    },
    { disallowComments: true },
  );
  return { place: root, end };
}
