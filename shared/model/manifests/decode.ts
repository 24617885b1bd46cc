import { RequestError } from "../request-error.ts";
import { limits, tooLarge } from "./limits.ts";
import { sourceOf } from "./source.ts";

/** The text of a file however it was saved: no byte-order marks, and lines that end in a line feed. */
export function decode(input: Uint8Array | string): string {
  const size = typeof input === "string" ? Buffer.byteLength(input) : input.length;
  if (size > limits.bytes) throw tooLarge("bytes");
  return textOf(input);
}

/** The same, at any size. */
export function textOf(input: Uint8Array | string): string {
  const text = tidy(typeof input === "string" ? input : decodeBytes(input));
  const zero = text.indexOf("\0");
  if (zero >= 0) throw sourceOf(text).refuse(zero, "a zero byte, so this is not text; save it as UTF-8 or UTF-16");
  return text;
}

// Files joined with `cat` have a mark at the start of each part.
function tidy(text: string): string {
  return text.replace(/\r\n?/g, "\n").replace(/^\uFEFF+/gm, "");
}

function decodeBytes(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  const units = encoding === "utf-16be" && bytes.length % 2 === 0 ? Buffer.from(bytes).swap16() : bytes;
  const label = encoding === "utf-8" ? encoding : "utf-16le";
  try {
    return new TextDecoder(label, { fatal: true }).decode(units);
  } catch {
    if (encoding !== "utf-8") throw new RequestError(400, "the input is cut short or is not UTF-16; save it as UTF-8");
    const text = tidy(new TextDecoder().decode(bytes));
    throw sourceOf(text).refuse(text.indexOf("\uFFFD"), "a byte that is not UTF-8; save the file as UTF-8");
  }
}

// Without a mark, UTF-16 shows by the zero half of its first character, which is ASCII in any manifest.
function encodingOf([first, second]: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return "utf-16be";
  return "utf-8";
}
