// kubectl follows YAML 1.1, in which `no` is a boolean and `1_000` is a number. In YAML 1.2 both are text.
import type { JsonObject } from "../json.ts";
import { childPlace, keysOf, type Placed } from "./source.ts";

/** Only text is valid under these keys, so what was written is what was meant. */
const textKeys = new Set<string | number>(["metadata", "name", "selector"]);

/** Gives the unquoted scalars of a Kubernetes object, in place, the values that kubectl would send. */
export function resolveAsKubectl({ value, place }: Placed): void {
  if (typeof value !== "object" || value === null) return;
  for (const key of keysOf(value)) {
    const inner = (value as JsonObject)[key];
    const innerPlace = childPlace(place, key);
    if (!innerPlace || textKeys.has(key)) continue;
    if (typeof inner === "string" && innerPlace.style === "plain") (value as JsonObject)[key] = resolve(inner);
    else resolveAsKubectl({ value: inner, place: innerPlace });
  }
}

function resolve(plain: string): unknown {
  if (/^([Yy]|[Yy]es|YES|[Oo]n|ON)$/.test(plain)) return true;
  if (/^([Nn]|[Nn]o|NO|[Oo]ff|OFF)$/.test(plain)) return false;
  if (!/^[-+.\d][-+.\w]{0,100}$/.test(plain) || plain.startsWith("._")) return plain;
  const digits = plain.replaceAll("_", "").replace(/^[-+]/, "");
  if (!/^[.\d]/.test(digits)) return plain;
  const size = Number(digits.replace(/^0(?=[0-7]+$)/, "0o"));
  if (!Number.isFinite(size)) return plain;
  return plain.startsWith("-") ? -size : size;
}
