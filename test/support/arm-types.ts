// Holds ARM bodies against Microsoft's type definitions (Azure/bicep-types-az), which are not part of this repository.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Exchange } from "../../infra/local/arm/gateway.ts";
import { parseAddress } from "../../infra/local/arm/ids.ts";

const folder = join(import.meta.dirname, "..", "..", "..", "shared", "arm-types");
export const hasArmTypes = existsSync(folder);

const [REQUIRED, READ_ONLY, WRITE_ONLY] = [1, 2, 4];

/** The definitions let any text stand for most enums. Only these really have more values than they list. */
const OPEN_ENUM = /\.(vmSize|provisioningState)$/;

/** What tests name a field that stands for one that Azure has yet to invent. */
const INVENTED = /^(future|novelty)/;

/** Azure sends these, and the definitions lack them. All but a pool member's and an endpoint's are in the recordings. */
const UNDOCUMENTED = [
  /networkInterfaces\.(kind|properties\.allowPort25Out)$/i,
  /private(LinkServices|Endpoints)\.properties\.resourceGuid$/i,
  /natGateways\.(sku\.tier|properties\.type)$/i,
  /\.(enableDestinationServiceEndpoint|allowBackendPortConflict)$/,
  /\.loadBalancerBackendAddresses\[\]\.(id|properties\.provisioningState)$/,
];

/** The definitions require this, and Azure was recorded to accept a PUT without it. */
const OPTIONAL = /virtualMachineScaleSets\/virtualMachines\.location$/i;

const loaded = new Map<string, { types; bodies: Map<string, object> }>();

function definitionsIn(file: string) {
  if (!loaded.has(file)) {
    const types = JSON.parse(readFileSync(join(folder, file), "utf8"));
    const resources = types.filter(({ $type }) => $type === "ResourceType");
    loaded.set(file, {
      types,
      bodies: new Map(resources.map(({ name, body }) => [name.split("@")[0].toLowerCase(), body])),
    });
  }
  return loaded.get(file);
}

const files = hasArmTypes ? readdirSync(folder).sort().reverse() : [];

/** From the newest file of its provider that has the type. */
function definitionOf(type: string) {
  for (const file of files.filter((name) => name.startsWith(`${type.split("/")[0]}-`))) {
    const { types, bodies } = definitionsIn(file);
    if (bodies.has(type)) return { types, body: bodies.get(type) };
  }
}

/** An update may send back the read-only fields that it has read. A creation, as Trimtab marks one, has read none. */
type Use = "creation" | "update" | "patch" | "reply";

/** One line for each fault. Undefined for a type that has no definition. */
export function faultsIn(type: string, body: unknown, use: Use): string[] | undefined {
  const definition = definitionOf(type.toLowerCase());
  if (!definition) return undefined;
  const resolve = ({ $ref }) => definition.types[Number($ref.slice(2))];
  const found = [];

  function checkObject(value, { properties, additionalProperties }, path: string) {
    for (const [name, field] of Object.entries(value)) {
      const [at, known] = [`${path}.${name}`, Object.hasOwn(properties, name) && properties[name]];
      if (field === null || field === undefined) continue;
      if (!known && additionalProperties) check(field, resolve(additionalProperties), `${path}.*`);
      else if (!known && !INVENTED.test(name) && !UNDOCUMENTED.some((pattern) => pattern.test(type + at)))
        found.push(`${at} is unknown`);
      if (!known) continue;
      if (known.flags & READ_ONLY && use === "creation") found.push(`${at} is read-only`);
      if (known.flags & WRITE_ONLY && use === "reply") found.push(`${at} is write-only`);
      check(field, resolve(known.type), at);
    }
    for (const name in use === "patch" ? {} : properties) {
      const { flags } = properties[name];
      // A resource's own name is in its address.
      const isNeeded = flags & REQUIRED && !(flags & WRITE_ONLY && use === "reply") && `${path}.${name}` !== ".name";
      if (isNeeded && !OPTIONAL.test(`${type}${path}.${name}`) && (value[name] ?? undefined) === undefined)
        found.push(`${path}.${name} is required`);
    }
  }

  function checkUnion(value, { elements }, path: string) {
    const literals = elements.map(resolve).flatMap((element) => element.value?.toLowerCase() ?? []);
    if (typeof value !== "string") found.push(`${path} is no string`);
    else if (!OPEN_ENUM.test(path) && !literals.includes(value.toLowerCase())) found.push(`${path} cannot be ${value}`);
  }

  function check(value, node, path: string) {
    const expect = (holds: boolean, what: string) => holds || void found.push(`${path} is no ${what}`);
    const isObject = () => expect(typeof value === "object" && !Array.isArray(value), "object");
    switch (node.$type) {
      case "ObjectType":
        return isObject() && checkObject(value, node, path);
      case "DiscriminatedObjectType": {
        const chosen = node.elements[value[node.discriminator]];
        const properties = chosen && { ...node.baseProperties, ...resolve(chosen).properties };
        return expect(Boolean(chosen), node.name) && checkObject(value, { properties }, path);
      }
      case "ArrayType":
        if (expect(Array.isArray(value), "array"))
          for (const item of value) check(item, resolve(node.itemType), `${path}[]`);
        return;
      case "UnionType":
        return checkUnion(value, node, path);
      case "StringLiteralType":
        return expect(String(value).toLowerCase() === node.value.toLowerCase(), node.value);
      case "StringType":
        return expect(typeof value === "string", "string");
      case "BooleanType":
        return expect(typeof value === "boolean", "boolean");
      case "IntegerType":
        return expect(Number.isInteger(value) && !(value < node.minValue || value > node.maxValue), "integer in range");
    }
  }

  check(body, resolve(definition.body), "");
  return found;
}

/** A request that the simulator refuses is not judged, since tests send bad ones on purpose. */
export function faultsOf({ request: { method, path, headers, text }, reply: { status, body } }: Exchange): string[] {
  const address = parseAddress(path);
  if (!address || status >= 300) return [];
  const use = method === "PATCH" ? "patch" : headers["if-none-match"] === "*" ? "creation" : "update";
  const sent = ["PUT", "PATCH"].includes(method) ? [JSON.parse(text)] : [];
  const answered = (address.name ? [body] : body?.value) ?? [];
  const faults = (what: string, bodies, as: Use) =>
    bodies
      .flatMap((one) => (one && faultsIn(address.type, one, as)) ?? [])
      .map((fault) => `${what} of ${address.type}: ${fault}`);
  return [...faults(method, sent, use), ...faults("reply", answered, "reply")];
}
