/**
 * The most ARM operations that ran one after another, which is what a user waits for. `journal` has an entry when an
 * operation is accepted (`InProgress`) and one when it ends, and all operations must take equally long.
 */
export function chainLength(journal: { path: string; status: string }[]): number {
  const running = new Map<string, number>();
  let longest = 0;
  for (const { path, status } of journal) {
    if (status === "InProgress") running.set(path, longest + 1);
    else longest = Math.max(longest, running.get(path) ?? 0);
  }
  return Math.max(longest, ...running.values());
}
