// Writes schemas/ from the schemas in the code, and the doctor's copy of the roles.

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { kinds } from "../shared/app.ts";
import { openApiDocument } from "../shared/http/openapi.ts";
import { routes } from "../shared/http/routes.ts";
import { jsonSchemas } from "../shared/kinds/json-schema.ts";
import { roles, rolesCopy } from "./role-actions.ts";

const schemas = jsonSchemas(kinds.all).set("openapi.json", openApiDocument(routes(kinds)));
rmSync("schemas", { recursive: true, force: true });
mkdirSync("schemas");
for (const [file, schema] of schemas) writeFileSync(`schemas/${file}`, `${JSON.stringify(schema, null, 2)}\n`);
writeFileSync(rolesCopy, `${JSON.stringify(roles, null, 2)}\n`);
