import type { Cause } from "./cause.ts";

const codes = {
  400: "BadRequest",
  401: "Unauthorized",
  403: "Forbidden",
  404: "NotFound",
  405: "MethodNotAllowed",
  409: "Conflict",
  411: "LengthRequired",
  412: "PreconditionFailed",
  413: "TooLarge",
  414: "UriTooLong",
  422: "Invalid",
  502: "AzureError",
  503: "Unavailable",
} as const;

/** A refusal whose message is meant for the caller. */
export class RequestError extends Error {
  readonly status: keyof typeof codes;
  readonly code: string;
  readonly causes: Cause[];

  constructor(status: keyof typeof codes, message: string, causes: Cause[] = []) {
    super(message);
    this.name = "RequestError";
    this.status = status;
    this.code = codes[status];
    this.causes = causes;
  }
}

export function messageOf(error: unknown): string {
  return typeof error === "object" && error !== null && "message" in error ? String(error.message) : String(error);
}
