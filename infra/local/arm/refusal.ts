export type ArmError = {
  code: string;
  message: string;
  target?: string;
  details?: ArmError[];
  innererror?: { code: string };
  additionalInfo?: { type: string; info: object }[];
};

/** An error that ARM answers with, or that an operation ends in. */
export class Refusal extends Error {
  readonly status: number;
  readonly error: ArmError;
  readonly headers: Record<string, string>;

  constructor(status: number, error: ArmError, headers: Record<string, string> = {}) {
    super(error.message);
    this.status = status;
    this.error = error;
    this.headers = headers;
  }
}

export function refuse(code: string, message: string, status = 400): never {
  throw new Refusal(status, { code, message, details: [] });
}

/** A 429 that means "locked" and not "throttled". It has no Retry-After. */
export function refuseForNow(code: string, message: string): never {
  throw new Refusal(429, {
    code: "RetryableError",
    message: "A retryable error occurred.",
    details: [{ code, message }],
  });
}
