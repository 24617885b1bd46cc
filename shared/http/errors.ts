import type { ErrorBody, Result } from "../model/api-types.ts";
import { describeCauses, shortened } from "../model/cause.ts";
import { capped, causeLimits } from "../model/cause-limits.ts";
import { RequestError } from "../model/request-error.ts";
import { counted } from "../model/text.ts";
import { labelOf } from "../store/keys.ts";
import type { HttpResponse } from "./route.ts";

export function errorBody({ code, message, causes }: RequestError): ErrorBody {
  const details = capped(causes).map((cause) => ({ code: cause.reason, target: cause.field, message: cause.message }));
  return { error: { code, message: shortened(message, causeLimits.messageCharacters), details } };
}

/** The response to a refused write. It has the usual error body, and also a result for each object. */
export function refusal(status: 409 | 422, results: Result[]): HttpResponse {
  const refused = results.filter(({ allowed }) => !allowed);
  const [first] = refused;
  const others = refused.length > 1 ? ` (and ${counted(refused.length - 1, "more object")})` : "";
  // Only a stored object has a path. Some have one if another request changed an object after the first check.
  const outcome = results.some(({ path }) => path) ? "not every object was stored" : "nothing was stored";
  const message = `${outcome}: ${first && labelOf(first)}: ${describeCauses(first?.causes.slice(0, 3) ?? [])}${others}`;
  const error = new RequestError(
    status,
    message,
    refused.flatMap(({ causes }) => causes),
  );
  return { status, body: { ...errorBody(error), results } };
}
