import * as z from "zod";
import { type Cause, invalid, required } from "../../model/cause.ts";
import { isObject } from "../../model/json.ts";
import { objectsIn } from "../../model/manifests/read.ts";
import { once } from "../../model/once.ts";
import { messageOf } from "../../model/request-error.ts";
import { type Parsed, parseWith } from "../../model/schema.ts";

export type Envelope = {
  id: string;
  source: string;
  verb: "apply" | "delete";
  objects: unknown[];
  replyTo?: string;
  cluster?: string;
  adopt: boolean;
  force: boolean;
  orphan: boolean;
};

const cloudEvent = once(() => {
  const name = z.string().min(1, "must not be empty").max(1024, "use at most 1024 characters");
  // CloudEvents lets a binding turn any attribute into text.
  const flag = z.literal([true, false, "true", "false"]).nullish();
  return z.object({
    specversion: z.literal("1.0"),
    id: name,
    source: name,
    type: z.enum(["trimtab.apply", "trimtab.delete"]),
    data: z.unknown().optional(),
    replyto: z.string().nullish(),
    replyTo: z.string().nullish(),
    cluster: z.string().nullish(),
    adopt: flag,
    force: flag,
    orphan: flag,
  });
});

export function openEnvelope(body: unknown): Parsed<Envelope> {
  const refuse = (cause: Cause): Parsed<Envelope> => ({ causes: [cause] });
  if (!isObject(body))
    return refuse(invalid("", "the body is not a JSON object; send a CloudEvents 1.0 event in JSON"));
  const { value: event, causes } = parseWith(cloudEvent(), body);
  if (!event) return { causes };
  if (typeof event.data !== "object" || event.data === null)
    return refuse(required("data", "give an object or a List"));
  let objects: unknown[];
  try {
    objects = objectsIn(event.data);
  } catch (error) {
    return refuse(invalid("data", messageOf(error)));
  }
  if (objects.length === 0) return refuse(required("data", "the List is empty; give at least one object"));
  const [adopt, force, orphan] = [event.adopt, event.force, event.orphan].map((flag) => String(flag) === "true");
  return {
    value: {
      id: event.id,
      source: event.source,
      verb: event.type === "trimtab.apply" ? "apply" : "delete",
      objects,
      replyTo: event.replyto ?? event.replyTo ?? undefined,
      cluster: event.cluster ?? undefined,
      adopt: adopt === true,
      force: force === true,
      orphan: orphan === true,
    },
  };
}
