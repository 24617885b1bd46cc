// The ARM simulator without its server, and a client that plays someone other than Trimtab.
import { principals } from "../../infra/local/app-settings.ts";
import { catalogue } from "../../infra/local/arm/catalogue.ts";
import { eventFor } from "../../infra/local/arm/events.ts";
import { Faults } from "../../infra/local/arm/faults.ts";
import { Gateway } from "../../infra/local/arm/gateway.ts";
import { Operations } from "../../infra/local/arm/operations.ts";
import { defaultSettings } from "../../infra/local/arm/settings.ts";
import { registerTypes } from "../../infra/local/arm/types.ts";
import { viewOf } from "../../infra/local/arm/view.ts";
import { World } from "../../infra/local/arm/world.ts";
import { advanceTo } from "./time.ts";
import "../support/check-bodies.ts";

registerTypes(catalogue);

/** Only a name: nothing connects to it. Fixtures hold it in the URLs of operations and vaults. */
export const armUrl = "https://127.0.0.1:1";

/** A token is the caller's id. */
const entra = {
  async authenticate({ headers }) {
    if (!headers.authorization) throw new Error("no token");
    return headers.authorization.replace("Bearer ", "");
  },
};

export function startAzure(saved = { world: undefined, operations: [], faults: [] }) {
  const settings = { ...defaultSettings };
  const world = new World(saved.world);
  const cloud = { url: armUrl, settings, world, principals: new Set(Object.values(principals)) };
  /** What Event Grid would say of other people's writes. */
  const events = [];
  const operations = new Operations(cloud, saved.operations, (operation) => {
    if (operation.status !== "InProgress" && operation.principal !== principals.trimtab) {
      events.push(eventFor(operation, world.next("events")));
    }
  });
  const faults = new Faults();
  for (const script of saved.faults) faults.add(script);
  const gateway = new Gateway({ cloud, entra, faults, operations });

  function serve(method: string, url: string, headers, text = "") {
    const { pathname, searchParams: query } = new URL(url, armUrl);
    return gateway.serve({ method, path: decodeURIComponent(pathname).replace(/\/$/, ""), query, headers, text });
  }

  const copyOf = (resource) => resource && JSON.parse(JSON.stringify(viewOf(resource, cloud)));
  const get = (id: string) => copyOf(world.get(id));

  async function write(method: string, id: string, body?) {
    const headers = { authorization: `Bearer ${principals.stranger}` };
    const reply = await serve(method, `${id}?api-version=2025-05-01`, headers, JSON.stringify(body));
    if (reply.status >= 400) throw new Error(`${method} ${id}: ${JSON.stringify(reply.body)}`);
    advanceTo(Date.now() + settings.operationMs);
    return get(id);
  }

  const requests = () => gateway.requests.filter(({ principal }) => principal === principals.trimtab);

  return {
    settings,
    faults,
    events,
    serve,
    get,
    resources: () => world.save().resources.map(copyOf),
    /** Trimtab's requests. */
    requests,
    writes: () => requests().flatMap(({ method, path }) => (method === "GET" ? [] : `${method} ${path}`)),
    put: (id: string, body) => write("PUT", id, body),
    delete: (id: string) => write("DELETE", id),
    /** Reads a resource, lets `change` alter it in place, and writes it back. */
    edit(id: string, change) {
      const resource = get(id);
      for (const pool of resource.properties.backendAddressPools ?? []) delete pool.properties.backendIPConfigurations;
      change(resource);
      return write("PUT", id, resource);
    },
    save: () => ({
      world: world.save(),
      operations: operations.save(),
      faults: faults.list().map(({ id: _id, hits: _hits, ...script }) => script),
    }),
  };
}

const listsOf = ({ properties = {} }) =>
  Object.entries(properties).filter(([name, list]) => Array.isArray(list) && name !== "defaultSecurityRules");

/** A resource or child, and all the named children below it, each with its path. */
function partsOf(part, path = part.id) {
  const children = listsOf(part).flatMap(([list, items]) =>
    items.filter(({ name, properties }) => name && properties).map((item) => [item, `${path}/${list}/${item.name}`]),
  );
  return [[path, part], ...children.flatMap(([child, childPath]) => partsOf(child, childPath))];
}

const allParts = (resources) => resources.flatMap((resource) => partsOf(resource));

/** The path of every resource and child, without soft-deleted vaults or the random end of an OS disk's name. */
export const namesIn = (resources) =>
  allParts(resources.filter(({ id }) => !id.includes("/deletedVaults/")))
    // A pool's own list of its NICs follows from theirs.
    .filter(([, part]) => !part?.properties?.networkInterfaceIPConfiguration)
    .map(([path]) => path.replace(/^\/subscriptions\/[^/]+\//, "").replace(/(_osDisk)_\w+$/, "$1"))
    .sort();

/** Leaves out what any write may change: etags, provisioning states and the order of children. */
export function settingsOf(value) {
  function lasting(key: string, field) {
    if (key === "etag" || key === "provisioningState") return undefined;
    const isChildList = Array.isArray(field) && field.every((item) => item?.id);
    return isChildList ? field.toSorted((a, b) => a.id.localeCompare(b.id)) : field;
  }
  return JSON.parse(JSON.stringify(value, lasting));
}

/** The scenarios give other people's resources and children names that start with "theirs". */
export const isTheirs = ({ name }) => name.startsWith("theirs");

export const theirsIn = (resources) =>
  settingsOf(Object.fromEntries(allParts(resources).filter(([, part]) => isTheirs(part))));
