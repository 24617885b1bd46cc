// Holds real answers to the OpenAPI document.

import Ajv from "ajv/dist/2020.js";
import { kinds } from "../../shared/app.ts";
import { openApiDocument } from "../../shared/http/openapi.ts";
import { routes } from "../../shared/http/routes.ts";

// The document leaves room for later fields. Here, a field that it does not describe is a fault.
const closed = (_key, value) =>
  value?.type === "object" && value.properties ? { additionalProperties: false, ...value } : value;
const { paths, components } = JSON.parse(JSON.stringify(openApiDocument(routes(kinds))), closed);
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema({ components }, "api");

export const operations = Object.entries(paths).flatMap(([template, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), template })),
);

/** Returns the name of the schema that the answer was held to. */
export function holdToDocument(method: string, path: string, { status, body }): string {
  const fits = (template) => new RegExp(`^${template.replaceAll(/\{\w+\}/g, "[^/]+")}(\\?|$)`).test(path);
  const { responses } = operations.find((operation) => operation.method === method && fits(operation.template));
  const { $ref } = responses[status >= 400 ? "default" : status].content["application/json"].schema;
  if (!ajv.validate(`api${$ref}`, body))
    throw new Error(`${method} ${path} is not as documented: ${JSON.stringify(ajv.errors)}`);
  return $ref.split("/").at(-1);
}
