import type { ComputeManagementContext } from "@azure/arm-compute/api";
import type { NetworkManagementContext } from "@azure/arm-network/api";
import type { TokenCredential } from "@azure/core-auth";
import type { PipelineOptions } from "@azure/core-rest-pipeline";
import type { ArmResource } from "./id.ts";

/** Reads ARM. In a sweep, `get` of a top-level resource is answered from a list that all scopes share. */
export type Reader = {
  /** Undefined for a 404. Any other failure throws an `ArmError`. */
  get: <T = ArmResource>(id: string) => Promise<T | undefined>;
  /** Every page, or an `ArmError`. A group that does not exist lists as empty. */
  list: <T = ArmResource>(collectionId: string) => Promise<T[]>;
};

/** A write that ARM has accepted and not finished. It is plain data, so that another process can follow it. */
export type Operation = { url: string; style: "status" | "location"; retryAfterMs: number };

/** A write of raw JSON, which keeps the fields that the SDK's models do not know. */
export type Write = {
  method: "PUT" | "PATCH" | "POST" | "DELETE";
  id: string;
  body?: unknown;
  /** The etag that was read. A PUT without one is a creation, and carries `If-None-Match: *`. */
  ifMatch?: string;
  /** More of the URL's query, such as `syncRemoteAddressSpace=true`. */
  query?: string;
  /** For a resource whose etag moves with writes to its neighbours: the digest of its settings as they were read. */
  settings?: string;
};

/** `unconfirmed`: the operation has expired or may not be read, so only a read of its resource shows how it ended. */
export type OperationProgress =
  { done: true; output?: unknown; unconfirmed?: true } | { done: false; retryAfterMs: number };

export type TypedClients = { network: NetworkManagementContext; compute: ComputeManagementContext };

/** To be spread into the options of a typed operation. */
export type TypedOptions = { onResponse: (response: RawResponse) => void };

export type RawResponse = { status: number; headers: { get: (name: string) => string | undefined } };

/** ARM, held to `TRIMTAB_SCOPES` and paced to its rate limits. Every failure is an `ArmError`. */
export type Azure = Reader & {
  send: (write: Write) => Promise<Operation | undefined>;
  /** Starts a typed operation of the SDKs, and leaves polling to the caller. */
  start: (
    subscriptionId: string,
    call: (clients: TypedClients, options: TypedOptions) => { submitted: () => Promise<void> } | Promise<unknown>,
  ) => Promise<Operation | undefined>;
  poll: (operation: Operation) => Promise<OperationProgress>;
  /** For the clients of data planes such as Key Vault. */
  dataPlane: { credential: TokenCredential; options: PipelineOptions };
};
