import { createComputeManagement } from "@azure/arm-compute/api";
import { createNetworkManagement } from "@azure/arm-network/api";
import type { TokenCredential } from "@azure/core-auth";
import type { PipelineOptions, PipelinePolicy } from "@azure/core-rest-pipeline";
import { exponentialBackOff, jittered, second } from "../model/clock.ts";
import { textAt, valueAt } from "../model/json.ts";
import { once } from "../model/once.ts";
import { messageOf } from "../model/request-error.ts";
import { version } from "../model/version.ts";
import { type ApiVersions, apiVersionOf, apiVersionsFrom, queryFor, typeAt } from "./api-versions.ts";
import { ArmError } from "./arm-error.ts";
import type { Azure, Operation, OperationProgress, RawResponse, Reader, Write } from "./azure.ts";
import { isSafePath } from "./id.ts";
import { backgroundHeader, noReply, type RequestPolicyOptions, requestPolicy } from "./request-policy.ts";
import { errorOf, operationOf, retryAfterMs } from "./responses.ts";

export type AzureOptions = RequestPolicyOptions & {
  credential: TokenCredential;
  pipeline?: PipelineOptions;
  /** The value of `TRIMTAB_API_VERSIONS`. A bad one fails every request. */
  apiVersions?: string;
};

/** The methods that it adds to `Azure` are for background work, and leave room in the rate limit for the reconciler. */
export type AzureClient = Azure & {
  background: Reader;
  /** A GET with more of a query than the API version. Undefined for a 404. */
  query: (id: string, parameters: Record<string, string>) => Promise<unknown>;
  /** A POST that changes nothing. Its `output` comes at once, or from polling `operation`. */
  inquire: (id: string) => Promise<{ operation?: Operation; output?: unknown }>;
};

type Reply = RawResponse & { body: unknown };
type Headers = Record<string, string>;

const readAttempts = 6;
const maxReadRetryMs = 5 * second;

export function createAzure(options: AzureOptions): AzureClient {
  const { credential, clock, pipeline = {} } = options;
  const endpoint = options.endpoint.replace(/\/$/, "");
  const versions = once(() => versionsOf(options.apiVersions));
  const gate = { policy: requestPolicy(options), position: "perRetry" as const };
  const clientOptions = {
    ...pipeline,
    endpoint,
    credentials: { scopes: [`${endpoint}/.default`] },
    // The SDK would sleep inside the invocation, and repeat a PUT without reading again.
    retryOptions: { maxRetries: 0 },
    userAgentOptions: { userAgentPrefix: `trimtab/${version}` },
    additionalPolicies: [{ policy: versionPolicy(versions), position: "perCall" as const }, gate],
  };
  const network = createNetworkManagement(credential, "", clientOptions);
  const compute = createComputeManagement(credential, "", clientOptions);

  function urlOf(id: string): string {
    if (!isSafePath(id))
      throw new ArmError({ status: 400, code: "InvalidResourceId", message: `${id} is not a valid ARM id` });
    return `${endpoint}${encodeURI(id)}?${queryFor(id, versions())}`;
  }

  async function request(
    method: Write["method"] | "GET",
    url: string,
    headers: Headers,
    body?: unknown,
  ): Promise<Reply> {
    const verb = method.toLowerCase() as Lowercase<typeof method>;
    const reply = await Promise.resolve(network.pathUnchecked(url)[verb]({ headers, body })).catch(noReply);
    return { status: Number(reply.status), headers: new Map(Object.entries(reply.headers)), body: reply.body };
  }

  /** Undefined for a 404. */
  async function read(url: string, headers: Headers, attempt = 1): Promise<unknown> {
    try {
      const { body } = await request("GET", url, headers);
      return typeof body === "object" ? body : noReply(new Error("the reply is not JSON"));
    } catch (error) {
      if (!(error instanceof ArmError)) throw error;
      // A missing subscription or api-version is a 404 too, and says nothing of the resource.
      if (error.status === 404 && !/^(Subscription|InvalidResource|Http)/.test(error.code) && !error.remedy)
        return undefined;
      const waitMs = error.retryAfterMs ?? jittered(exponentialBackOff(attempt, 50, second));
      if (!error.transient || attempt >= readAttempts || waitMs > maxReadRetryMs) throw error;
      await clock.sleep(waitMs);
      return read(url, headers, attempt + 1);
    }
  }

  function reader(headers: Headers): Reader {
    return {
      get: async <T>(id: string): Promise<T | undefined> => (await read(urlOf(id), headers)) as T | undefined,
      async list<T>(id: string): Promise<T[]> {
        const pages: T[][] = [];
        for (let url: string | undefined = urlOf(id); url; ) {
          const page = await read(url, headers);
          if (page === undefined && pages.length === 0) return [];
          const items = valueAt(page, "value");
          if (!Array.isArray(items)) return noReply(new Error(`ARM returned an incomplete list of ${id}`));
          pages.push(items);
          url = textAt(page, "nextLink");
        }
        return pages.flat();
      },
    };
  }

  async function send({ method, id, body, ifMatch, query }: Write): Promise<Operation | undefined> {
    const creation: Headers = method === "PUT" ? { "If-None-Match": "*" } : {};
    const url = query ? `${urlOf(id)}&${query}` : urlOf(id);
    return operationOf(await request(method, url, ifMatch ? { "If-Match": ifMatch } : creation, body));
  }

  async function start(subscriptionId: string, call: Parameters<Azure["start"]>[1]): Promise<Operation | undefined> {
    const clients = { network: { ...network, subscriptionId }, compute: { ...compute, subscriptionId } };
    let first: RawResponse | undefined;
    const onResponse = (response: RawResponse): void => {
      first ??= response;
    };
    const started = call(clients, { onResponse });
    // Awaiting a poller itself would poll to the end.
    await ("submitted" in started ? started.submitted() : started).catch((error: unknown) => {
      if (!first) noReply(error);
    });
    return first && operationOf(first);
  }

  async function poll({ url, style }: Operation): Promise<OperationProgress> {
    let reply: Reply;
    try {
      reply = await request("GET", url, {});
    } catch (error) {
      if (!(error instanceof ArmError)) throw error;
      // A failed poll says nothing of the operation, except that a location reports failure by its status.
      const unanswered = error.status === 0 || error.status === 429 || error.status >= 500;
      if (unanswered) return { done: false, retryAfterMs: error.retryAfterMs ?? 0 };
      if (style === "location" && error.status !== 404) throw error;
      return { done: true, unconfirmed: true };
    }
    return progressOf(reply, style);
  }

  const inBackground = { [backgroundHeader]: "true" };

  function query(id: string, parameters: Record<string, string>): Promise<unknown> {
    const pairs = Object.entries(parameters).map(([name, value]) => `&${name}=${encodeURIComponent(value)}`);
    return read(urlOf(id) + pairs.join(""), inBackground);
  }

  async function inquire(id: string): ReturnType<AzureClient["inquire"]> {
    const reply = await request("POST", urlOf(id), inBackground);
    // Only `Location` leads to the output, whatever else the reply offers.
    const url = reply.status === 202 ? reply.headers.get("location") : undefined;
    if (!url) return { output: reply.body };
    return { operation: { url, style: "location", retryAfterMs: retryAfterMs(reply) ?? 0 } };
  }

  const background = reader(inBackground);
  return { ...reader({}), background, query, inquire, send, start, poll, dataPlane: { credential, options: pipeline } };
}

function versionsOf(setting: string | undefined): ApiVersions {
  try {
    return apiVersionsFrom(setting);
  } catch (error) {
    throw new ArmError({ status: 400, code: "InvalidApiVersionSetting", message: messageOf(error) });
  }
}

/** The SDKs' typed operations have their versions built in. A poll keeps the one in the address that ARM gave. */
function versionPolicy(versions: () => ApiVersions): PipelinePolicy {
  return {
    name: "trimtabApiVersion",
    async sendRequest(request, next): ReturnType<typeof next> {
      const url = new URL(request.url);
      // Private DNS is alone in putting its operations in a group.
      const isResource = /^\/subscriptions\/[^/]+\/resourceGroups\/(?!.*\/privateDnsOperation)/i.test(url.pathname);
      if (request.method !== "GET" || isResource) {
        const wanted = apiVersionOf(typeAt(url.pathname), versions());
        request.url = request.url.replace(/(?<=[?&]api(?:-|%2D)version=)[^&]*/i, wanted);
      }
      return next(request);
    },
  };
}

function progressOf(reply: Reply, style: Operation["style"]): OperationProgress {
  const running = { done: false, retryAfterMs: retryAfterMs(reply) ?? 0 } as const;
  if (style === "location") return reply.status === 202 ? running : { done: true, output: reply.body };
  switch (textAt(reply.body, "status")?.toLowerCase()) {
    case "succeeded":
      return { done: true, output: valueAt(reply.body, "properties", "output") };
    case "failed":
      throw errorOf(reply, reply.body, "OperationFailed");
    case "canceled":
      throw new ArmError({ status: 200, code: "Canceled", message: errorOf(reply, reply.body).message });
    default:
      return running;
  }
}
