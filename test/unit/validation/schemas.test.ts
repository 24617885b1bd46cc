import { readdirSync, readFileSync } from "node:fs";
import { kinds } from "../../../shared/app.ts";
import { openApiDocument } from "../../../shared/http/openapi.ts";
import { routes } from "../../../shared/http/routes.ts";
import { jsonSchemas } from "../../../shared/kinds/json-schema.ts";

test("the published schemas are those of the code (if not: npm run schemas)", () => {
  const published = readdirSync("schemas").map((file) => [file, JSON.parse(readFileSync(`schemas/${file}`, "utf8"))]);
  expect(Object.fromEntries(published)).toEqual({
    ...Object.fromEntries(jsonSchemas(kinds.all)),
    "openapi.json": openApiDocument(routes(kinds)),
  });
  expect([...jsonSchemas(kinds.all).keys()]).toEqual(
    expect.arrayContaining(["cluster.json", "loadbalancer.json", "masterpool.json"]),
  );
});
