import type * as z from "zod";
import type { Call } from "./call.ts";
import type { Cloud } from "./cloud.ts";
import type { Json } from "./json.ts";
import type { Body, Resource } from "./world.ts";

/** A write on its way in. `admit` may change `body`, `hidden` and `claims`. */
export type Write<B extends Body = Body> = {
  id: string;
  body: B;
  hidden: Json;
  claims: string[];
  before?: Resource<B>;
  /** The body as it arrived, read-only fields included. */
  sent: Json;
  /** Absent for a write that Azure makes by itself. */
  apiVersion?: string;
  query?: URLSearchParams;
  /** Set when the request went to an inline child's own address. `sent` is then the child. */
  child?: { list: string; name: string };
};

/** The fields that ARM writes into a resource or an inline child, and ignores in a request. */
export type ReadOnly = {
  readOnly?: string[];
  /** Each field lists the holders of references whose ids match, and is absent when there are none. */
  backReferences?: Record<string, RegExp>;
};

export type ChildList = ReadOnly & { writable?: boolean };

/** Only `type` and `schema` are needed. Hooks throw a `Refusal` to refuse. */
export type ResourceType<B extends Body = Body> = ReadOnly & {
  type: string;
  /** Gives the defaults and ranges, and keeps the fields that it does not know. */
  schema: z.ZodType<B>;
  namePattern?: RegExp;
  children?: Record<string, ChildList>;
  /** What a write meets while an operation runs: it cancels that operation, or gets a 409. The default is a 429. */
  whenBusy?: "overtake" | "conflict";
  /** Whether a write is done when it is answered. `before` is absent for a creation. */
  isSynchronous?(before: Resource<B> | undefined, cloud: Cloud): boolean;
  createdStatus?: number;
  /** Refuses a request by its method and address, before its resource is looked up. */
  checkRequest?(call: Call): void;
  /** For a type whose PUT keeps what it leaves out: the whole body that the request stands for. */
  complete?(sent: Json, before: Resource<B>): Json;
  /** Checks the rights that a write needs beyond the one to write. */
  authorize?(call: Call, body: Json): void;
  /** Checks a write against the rest of the world, and allocates what it needs. */
  admit?(write: Write<B>, cloud: Cloud): void;
  /** What an accepted write does to other resources. */
  stored?(resource: Resource<B>, before: Resource<B> | undefined, cloud: Cloud): void;
  /** Work outside the simulator that a write's operation waits for. `finish` gets its result. */
  waitFor?(resource: Resource<B>, cloud: Cloud): Promise<unknown> | undefined;
  /** The end of a write's operation. A refusal here fails the operation. */
  finish?(resource: Resource<B>, cloud: Cloud, result?: unknown): void;
  admitDelete?(resource: Resource<B>, cloud: Cloud): void;
  removed?(resource: Resource<B>, cloud: Cloud): void;
  /** Adds computed fields to a shallow copy of the resource. */
  present?(view: Body, resource: Resource<B>, cloud: Cloud, query?: URLSearchParams): void;
  /** `GET {id}/{name}`, by lower-case name. */
  reads?: Record<string, { read(resource: Resource<B>, cloud: Cloud): Json }>;
  /** `POST {id}/{name}`, by lower-case name. `run` is the end of the operation, and gives its output. */
  actions?: Record<string, Action<B>>;
};

export type Action<B extends Body = Body> = {
  admit?(resource: Resource<B>, input: Json, cloud: Cloud): void;
  /** Work outside the simulator that the operation waits for. `run` gets its result. */
  waitFor?(resource: Resource<B>, input: Json, cloud: Cloud): Promise<unknown> | undefined;
  run(resource: Resource<B>, input: Json, cloud: Cloud, result?: unknown): Json | undefined;
};
