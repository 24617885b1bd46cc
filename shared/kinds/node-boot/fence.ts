// Fences off stale run commands. A Functions host that stalled can send a command after its successor has moved on,
// such as a drain that arrives after the uncordon.

/**
 * A MasterPool, its Cluster and its WorkerPools plan independently, so each has its own file. The files are lost when
 * the master restarts, so a wrong clock cannot block its commands for ever.
 */
export const fenceFiles = {
  masterPool: "/run/trimtab-planned-at",
  bridge: "/run/trimtab-bridge-planned-at",
  workerPool: (name: string): string => `/run/trimtab-workers-${name}-planned-at`,
};

/**
 * Wraps a script from `commandScript`, so that it exits without an answer if the master has already run one that was
 * planned later, with the same `fenceFile`.
 */
export function fenced(script: string, plannedAt: number, fenceFile: string): string {
  const [interpreter, name, ...rest] = script.split("\n");
  const fence = `PLANNED_AT='${Math.floor(plannedAt)}'
if [ "$(cat ${fenceFile} 2>/dev/null)" -gt "$PLANNED_AT" ] 2>/dev/null; then exit 0; fi
echo "$PLANNED_AT" >${fenceFile}`;
  return [interpreter, name, fence, ...rest].join("\n");
}
