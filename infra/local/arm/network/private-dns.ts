// Private DNS is a service of its own inside the Network provider: it has no region, and answers in its own forms.
import { isIPv4 } from "node:net";
import * as z from "zod";
import { lastSegment, parentOf, same } from "../ids.ts";
import { asJson, type Json } from "../json.ts";
import { refuse } from "../refusal.ts";
import type { ResourceType, Write } from "../resource-type.ts";
import { between, ref, tags } from "../schema.ts";
import { viewOf } from "../view.ts";
import type { Resource, World } from "../world.ts";

const MAX_TAGS = 15;
const ZONE = "Microsoft.Network/privateDnsZones";

const global = { location: z.string(), tags };

const linkSchema = z.looseObject({
  ...global,
  properties: z.looseObject({
    virtualNetwork: ref("virtualNetworks"),
    registrationEnabled: z.boolean(),
    resolutionPolicy: z.string().default("Default"),
  }),
});

type Link = z.infer<typeof linkSchema>;

const linksOf = (zoneId: string, world: World): Resource<Link>[] => world.list<Link>(`${zoneId}/virtualNetworkLinks`);
const recordsOf = (zoneId: string, world: World): Resource[] => world.list(`${zoneId}/A`);

function checkTagCount({ id, body }: Write): void {
  if (Object.keys(body.tags ?? {}).length > MAX_TAGS) refuse("BadRequest", `${id} takes at most ${MAX_TAGS} tags.`);
}

function counts(id: string, world: World): Json {
  const links = linksOf(id, world);
  return {
    maxNumberOfRecordSets: 25_000,
    maxNumberOfVirtualNetworkLinks: 1000,
    maxNumberOfVirtualNetworkLinksWithRegistration: 100,
    // Every zone has its SOA record.
    numberOfRecordSets: recordsOf(id, world).length + 1,
    numberOfVirtualNetworkLinks: links.length,
    numberOfVirtualNetworkLinksWithRegistration: links.filter(({ body }) => body.properties.registrationEnabled).length,
  };
}

export const privateDnsZone: ResourceType = {
  type: ZONE,
  schema: z.looseObject({ ...global, properties: z.object({}) }),
  namePattern: /^(?=.{1,253}$)[\w-]{1,63}(\.[\w-]{1,63}){1,33}$/,
  whenBusy: "conflict",
  admit: checkTagCount,
  admitDelete({ id }, { world }): void {
    const [link] = linksOf(id, world);
    if (link) refuse("CannotDeleteResource", `Cannot delete ${id} while the nested resource ${link.id} exists.`, 409);
  },
  removed({ id }, { world }): void {
    for (const record of recordsOf(id, world)) world.remove(record.id);
  },
  present({ properties }, { id, guid }, { world }): void {
    Object.assign(properties, { internalId: Buffer.from(guid).toString("base64"), ...counts(id, world) });
  },
  reads: {
    all: {
      read: ({ id }, cloud) => ({
        value: [
          ...recordsOf(id, cloud.world).map((record) => viewOf(record, cloud)),
          { id: `${id}/SOA/@`, name: "@", type: `${ZONE}/SOA`, properties: { ttl: 3600 } },
        ],
      }),
    },
  },
};

export const virtualNetworkLink: ResourceType<Link> = {
  type: `${ZONE}/virtualNetworkLinks`,
  schema: linkSchema,
  readOnly: ["virtualNetworkLinkState"],
  whenBusy: "conflict",
  admit(write, { world }): void {
    const { id, body, before } = write;
    const network = body.properties.virtualNetwork.id;
    checkTagCount(write);
    if (!world.get(network)) refuse("BadRequest", `Virtual network resource not found for ${network}.`);
    if (before && !same(before.body.properties.virtualNetwork.id, network)) {
      refuse("BadRequest", `The virtual network of ${id} cannot be changed.`);
    }
    const zone = lastSegment(parentOf(id));
    const rival = world
      .holdersOf(network, /\/virtualNetworkLinks\//i)
      .find((other) => !same(other, id) && same(lastSegment(parentOf(other)), zone));
    if (!rival) return;
    if (same(parentOf(rival), parentOf(id))) refuse("Conflict", `${zone} is already linked to ${network}.`, 409);
    refuse("BadRequest", `${network} cannot be linked to two zones named ${zone}.`);
  },
  present({ properties }, { state }): void {
    properties.virtualNetworkLinkState = state === "Succeeded" ? "Completed" : "InProgress";
  },
};

export const aRecordSet: ResourceType = {
  type: `${ZONE}/A`,
  schema: z.looseObject({
    properties: z.looseObject({
      ttl: between(1, 2 ** 31 - 1),
      aRecords: z.array(z.object({ ipv4Address: z.string().refine(isIPv4) })).max(20),
      metadata: tags,
    }),
  }),
  readOnly: ["fqdn", "isAutoRegistered"],
  isSynchronous: () => true,
  stored: ({ id }, _, { world }) => world.update(parentOf(id)),
  present(view, { id }): void {
    const { provisioningState: _, ...properties } = asJson(view.properties);
    const fqdn = `${lastSegment(id)}.${lastSegment(parentOf(id))}.`;
    view.properties = { ...properties, fqdn, isAutoRegistered: false };
  },
};
