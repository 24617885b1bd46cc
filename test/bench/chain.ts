// How many ARM operations run one after another. Each takes 20 to 90 s on Azure, so this is what a user waits for.
import { chainLength } from "../support/chain.ts";
import { servicePath } from "../support/objects.ts";
import { applyQuietly, newCluster } from "./clusters.ts";
import { costOf, counted, type Figure, withStack } from "./measure.ts";

export function chain(): Promise<Figure[]> {
  return withStack(async (stack) => {
    const [cluster, first, further] = await newCluster(stack, "chain", 2);
    await applyQuietly(stack, [cluster]);
    await stack.arm.settings({ operationMs: 1000, journal: true });

    async function figure(work: string, most: number, act: () => Promise<unknown>): Promise<Figure> {
      await stack.arm.clearJournal();
      const { writes } = await costOf(stack, act);
      const inARow = chainLength(await stack.arm.journal());
      return {
        work,
        trimtab: `a chain of ${counted(inARow, "operation")}`,
        beside: `${counted(writes, "write")} in all`,
        result: `${inARow} in a row`,
        target: `at most ${most} in a row`,
        met: inARow <= most,
        values: { inARow, writes },
      };
    }

    const path = servicePath("chain", further.metadata.name);
    return [
      await figure("A Cluster's first public Service", 3, () => applyQuietly(stack, [first])),
      await figure("A further public Service", 2, () => applyQuietly(stack, [further])),
      await figure("Delete a public Service", 2, () => stack.api("DELETE", path).then(() => stack.waitGone(path))),
    ];
  });
}
