import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { locateOnce, ManifestError } from "./source.ts";

export class EncodingError extends ManifestError {
  /** As much as could be read. */
  readonly text: string;

  constructor(problem: string, text: string, offset: number) {
    super(400, `${problem}; save it as UTF-8`, locateOnce(text, offset));
    this.text = text;
  }
}

/**
 * Turns a user's bytes into text, for every reader: UTF-16 if a byte order mark says so, and otherwise UTF-8.
 * Throws an `EncodingError` for anything else.
 */
export function decode(bytes: Uint8Array): string {
  const text = legacyHookDecode(bytes, "utf-8");
  const zero = text.indexOf("\0");
  if (zero >= 0) {
    const problem = "a zero byte, so this is UTF-16 without a byte order mark, UTF-32, or not text";
    throw new EncodingError(problem, text, zero);
  }
  // The decoder puts U+FFFD for what it cannot read. Valid UTF-8 may also spell that character out.
  const unread = text.indexOf("\uFFFD");
  if (unread >= 0 && !isUtf8(bytes)) {
    const problem = "a byte that is not UTF-8 or UTF-16, so this is Latin-1, Windows-1252 or the like, or is cut short";
    throw new EncodingError(problem, text, unread);
  }
  return text;
}

/** Ends every line in a line feed, and drops the byte order marks that joining files with `cat` leaves inside. */
export function normaliseLines(text: string): string {
  const lines = text.includes("\r") ? text.split("\r\n").join("\n").split("\r").join("\n") : text;
  return lines.includes("\uFEFF") ? lines.replace(/^\uFEFF+/gm, "") : lines;
}

export function textOf(bytes: Uint8Array): string {
  return normaliseLines(decode(bytes));
}
