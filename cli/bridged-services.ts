// The Services that a bridge sent. No file names them, so `delete` has to look for them.
import { senderLabel } from "../shared/kinds/cluster/service/bridged.ts";
import type { Client } from "./client.ts";
import { type Found, Inventory } from "./inventory.ts";
import { asWords, label } from "./names.ts";
import { columns, counted, note } from "./output.ts";
import { addressesOf } from "./summary.ts";

/** Those in the Clusters among `selected` that are neither selected themselves nor being deleted. */
export async function bridgedServices(client: Client, selected: Found[]): Promise<Found[]> {
  const wanted = selected.flatMap(({ ref }) => (ref.kind === "Cluster" ? { kind: "Service", parent: ref.name } : []));
  const named = new Set(selected.map(({ ref }) => asWords(ref)));
  return (await new Inventory(client).matching(wanted))
    .flat()
    .filter(
      ({ ref, object: { metadata } }) =>
        metadata.labels?.[senderLabel] !== undefined && !metadata.deletionTimestamp && !named.has(asWords(ref)),
    );
}

export function noteBridgedServices(services: Found[]): void {
  if (services.length === 0) return;
  note(`${counted(services.length, "Service")} from the bridge ${services.length === 1 ? "remains" : "remain"}:`);
  const rows = services.map(({ ref, object }) => [
    `${label(ref)} of ${ref.parent}`,
    addressesOf(object).join(", ") || "no address",
  ]);
  for (const line of columns(rows, "  ")) note(...line);
  note("Delete them with kubectl, or add --force to delete them here and release their addresses.");
}
