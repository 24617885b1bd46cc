// Follows each object through the API, as a client that polled without pause would, and keeps the versions that count.
import { balancerIdsOf, ids, isServed, namePrefixOf, serialOf } from "./manifests.ts";
import { addressesIn, backendsOf } from "./traffic.ts";

export const conditionOf = (stored, wanted: string) => stored?.status.conditions.find(({ type }) => type === wanted);
export const holds = (stored, type: string) => conditionOf(stored, type)?.status === "True";

/** Ready for the generation that is stored. */
export const hasLanded = (stored) =>
  holds(stored, "Ready") &&
  stored.status.observedGeneration === stored.metadata.generation &&
  !stored.metadata.deletionTimestamp;

export function generationOf(stored) {
  const { uid, creationTimestamp, generation } = stored?.metadata ?? {};
  return [uid, creationTimestamp, generation].join();
}

export const labelOf = ({ of, versions }) =>
  `${of.kind} ${of.name} (${versions.map((version) => (version ? `#${serialOf(version)}` : "absent")).join(", ")})`;

const trackOf = (of) => ({
  of,
  /** What the API shows now. */
  stored: undefined,
  /** The last version that landed, and each that was stored after it. `undefined` stands for no object. */
  versions: [undefined],
  /** The addresses that the status gave for the version that landed. */
  addresses: [],
  /** What the names of its rules have started with, under any uid. */
  prefixes: new Set<string>(),
  /** A Cluster's node lists, each with the time at which the next took its place. */
  nodeLists: [],
  suspendedSince: undefined,
  /** Its resources are in Azure, and no stored object manages them. */
  unmanaged: false,
  orphanedAt: 0,
  /** Someone else, or a stray write, has changed what it owns, and its traffic has not been seen whole since. */
  disturbed: false,
  disturbedAt: undefined,
});

export function startTracker(world, subjects) {
  const tracks = subjects.map(trackOf);
  const find = (of) => tracks.find((track) => track.of === of);
  const inScope = (scope?: string) => tracks.filter(({ of }) => scope?.endsWith(`~${of.root.name}`));
  const listeners = [];

  function disturb(track) {
    Object.assign(track, { disturbed: true, disturbedAt: Date.now() });
  }

  function record(track, stored) {
    const { of, versions, nodeLists } = track;
    const version = stored?.metadata.deletionTimestamp ? undefined : stored;
    if (of.unmanaged && !version && !track.unmanaged) track.orphanedAt = Date.now();
    track.unmanaged = of.unmanaged && !version;
    if (!track.unmanaged && generationOf(stored) !== generationOf(track.stored)) versions.push(version);
    if (hasLanded(stored) || !(stored || track.unmanaged)) {
      Object.assign(track, { versions: [version], addresses: version ? addressesIn(version) : [] });
    }
    if (version && of.kind === "Service") track.prefixes.add(namePrefixOf(version));

    const nodes = stored?.spec.nodes?.map(({ address }) => address);
    if (nodes && `${nodes}` !== `${nodeLists.at(-1)?.nodes}`) {
      if (nodeLists.length > 0) nodeLists.at(-1).until = Date.now();
      nodeLists.push({ nodes, until: Number.POSITIVE_INFINITY });
    }
    const [was, is] = [track.stored, stored].map((one) => conditionOf(one, "Suspended")?.lastTransitionTime);
    if (is !== was) track.suspendedSince = is && Date.now();
    track.stored = stored;
  }

  /** `rows` are the keys that have changed. Without them, or while a suspension can expire, all is read again. */
  async function refresh(some = tracks, rows?: string[]) {
    const readsAll = !rows || some.some(({ suspendedSince }) => suspendedSince);
    const changed = (keys: RegExp) => readsAll || rows.some((key) => keys.test(key));
    for (const root of some.filter(({ of }) => of.root === of)) {
      const children = tracks.filter(({ of }) => of.root === root.of && of !== root.of);
      const stored = changed(/^(intent|state)~root$/) ? await world.peek(root.of.path) : root.stored;
      let listed = stored ? children.flatMap((child) => child.stored ?? []) : [];
      if (stored && children.length > 0 && changed(/^intent~|^state~(?!root$)/))
        listed = (await world.peek(`${root.of.path}/services`))?.value ?? [];
      const changes = [root, ...children].map((track) => ({ track, before: track.stored }));
      record(root, stored);
      const changesNodes = new Set(root.versions.map((version) => JSON.stringify(version?.spec.nodes))).size > 1;
      for (const track of children) {
        record(
          track,
          listed.find(({ metadata }) => metadata.name === track.of.name),
        );
        // Nobody has promised that an orphan's rules follow the nodes.
        if (track.unmanaged && changesNodes) disturb(track);
      }
      for (const listener of listeners) listener(changes);
    }
  }

  world.hooks.stored = (scope?: string, rows?: string[]) => refresh(scope ? inScope(scope) : tracks, rows);
  // A suspension can end by the clock alone.
  world.hooks.beforeWrite = () => tracks.some(({ suspendedSince }) => suspendedSince) && refresh();
  world.hooks.tampered = (id: string, child = "") => {
    const prefix = /a[\da-f]{31}/.exec(child)?.[0];
    for (const track of tracks) {
      const { of, prefixes } = track;
      const uses =
        of.kind === "LoadBalancer" ? [ids.edge] : [ids.securityGroup, ...balancerIdsOf(of.root.balancerName)];
      if (uses.includes(id) && (!prefix || prefixes.has(prefix))) disturb(track);
    }
  };

  return {
    tracks,
    find,
    inScope,
    disturb,
    /** The `resourceGuid` of each public IP that a stray write created for a Service that was orphaned by then. */
    abandonedIps: new Set<string>(),
    /** Hears of the tracks of one scope, each with what the API showed before. */
    onChange: (listener) => listeners.push(listener),

    /** Starts from a version that someone else has set up in Azure. */
    inherit(of, version, addresses: string[]) {
      Object.assign(find(of), { versions: [version], addresses, unmanaged: true });
      if (of.kind === "Service") find(of).prefixes.add(namePrefixOf(version));
    },

    /** The backends that a reconciler which started at `since` may take to be alive. */
    liveBackends({ of, versions }, since: number): Set<string> {
      if (of.kind === "LoadBalancer") return new Set(versions.filter(isServed).flatMap((one) => backendsOf(one)));
      return new Set(find(of.root).nodeLists.flatMap(({ nodes, until }) => (until >= since ? nodes : [])));
    },
  };
}
