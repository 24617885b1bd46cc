// A child's resources also hold values from its root's spec, such as tags. That spec is not always the root's last good
// one: a child can become Ready during an edit of the root, and a suspended child is left out of such an edit.
import { groupBy, nonEmpty } from "../model/collections.ts";
import { sameJson } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import type { RootVersion, StoredState } from "../store/records.ts";
import { isInTransition, type ObjectState } from "./object-state.ts";

/** The version of the root under which a child was written, unless that is the last good one. */
export function rootVersionOf(childKey: string, root: StoredState | undefined): Manifest | undefined {
  return root?.versions?.find(({ children }) => children.includes(childKey))?.object ?? root?.firstPlanned;
}

/** `next` is the root's new state. */
export function rootVersionsAfter(
  root: ObjectState,
  next: StoredState,
  children: ObjectState[],
): RootVersion[] | undefined {
  const { member, state: previous } = root;
  if (member.settled && !previous?.versions) return undefined;
  const isPlanned = !member.frozen && !member.refused && next.ready.status !== "False";
  const isFinished = !next.unsettled;
  function versionOf(child: ObjectState): Manifest | undefined {
    const known = rootVersionOf(child.member.key, previous);
    if (child.hold?.reason === "Suspended") return known ?? previous?.lastGood;
    if (isFinished) return undefined;
    return isPlanned && isInTransition(child) ? (root.restored ?? root.intent.object) : known;
  }

  const versions: RootVersion[] = [];
  for (const [object, those] of groupBy(children, versionOf)) {
    if (!object || sameJson(object, next.lastGood ?? next.firstPlanned)) continue;
    const keys = those.map((child) => child.member.key);
    const same = versions.find((version) => sameJson(version.object, object));
    if (same) same.children.push(...keys);
    else versions.push({ object, children: keys });
  }
  // A stable order, so that the state is not saved again when nothing has changed.
  return nonEmpty(versions.map(({ object, children: keys }) => ({ object, children: keys.sort() })));
}
