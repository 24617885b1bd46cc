import * as z from "zod";
import { guidPattern, sameText } from "./id.ts";

export function subscriptionIdSchema(): z.ZodString {
  return z.string().regex(guidPattern, "use the subscription's id, a GUID");
}

export const resourceGroupPattern = /^[\p{L}\p{N}_.()-]{0,89}[\p{L}\p{N}_()-]$/u;

export function resourceGroupSchema(): z.ZodString {
  return z.string().regex(resourceGroupPattern, "use 1 to 90 letters, digits and _ . - ( ), not ending in a dot");
}

export function locationSchema(): z.ZodString {
  return z.string().regex(/^[A-Za-z][A-Za-z0-9 ]{1,63}$/, "use an Azure region such as westeurope");
}

export const networkNamePattern = /^[A-Za-z0-9]([\w.-]{0,78}\w)?$/;
export const networkNameRule =
  "use 1 to 80 letters, digits and _ . -, starting with a letter or digit and not ending in . or -";

/** The name of a load balancer, one of its children, a public IP, a subnet or a security group. */
export function networkNameSchema(): z.ZodString {
  return z.string().regex(networkNamePattern, networkNameRule);
}

/** Why Azure would refuse these tags, by tag name; the name is undefined for a fault of the whole set. */
export function tagFaults(tags: Record<string, string>): { name?: string; message: string }[] {
  const entries = Object.entries(tags);
  if (entries.length > 50) return [{ message: `Azure allows 50 tags, not ${entries.length}; remove some` }];
  const seen = new Set<string>();
  return entries.flatMap(([name, value]) => {
    const repeated = seen.has(name.toLowerCase());
    seen.add(name.toLowerCase());
    if (repeated) return [{ name, message: "Azure ignores case in tag names, so this one is given twice; keep one" }];
    if (!/^[^<>%&\\?/\p{Cc}]{1,512}$/u.test(name)) {
      return [{ name, message: "use a tag name of 1 to 512 characters without < > % & \\ ? /" }];
    }
    return value.length > 256 ? [{ name, message: "shorten the value to 256 characters" }] : [];
  });
}

/** ARM reserves the value null, in any case. It is apart from `tagFaults` because a stored object may have it. */
export function reservedTagFaults(tags: Record<string, string>): { name: string; message: string }[] {
  const message = 'Azure reserves the tag value "null"; use another, or leave the value empty';
  return Object.entries(tags).flatMap(([name, value]) => (sameText(value, "null") ? { name, message } : []));
}

export function tagsSchema(): z.ZodType<Record<string, string>> {
  return z.record(z.string(), z.string()).superRefine((tags, context) => {
    for (const { name, message } of tagFaults(tags)) {
      context.addIssue({ code: "custom", message, path: name === undefined ? [] : [name] });
    }
  });
}
