// How many ARM operations run one after another before three new masters are Ready.
import { chainLength } from "../support/chain.ts";
import { masterSite, zones } from "../support/master-site.ts";
import { applyQuietly } from "./clusters.ts";
import { costOf, counted, type Figure, withStack } from "./measure.ts";

/** The security group, the network, the internal load balancer, the VMs, and one check for each master. */
const most = 7;

export function masters(): Promise<Figure[]> {
  return withStack(async (stack) => {
    await stack.arm.settings({ coreQuota: 1000 });
    const [together, inTurn] = [await masterSite(stack, "together"), await masterSite(stack, "in-turn")];
    await stack.arm.settings({ operationMs: 1000, journal: true });

    async function chainOf(pool: object): Promise<number> {
      await stack.arm.clearJournal();
      await costOf(stack, () => applyQuietly(stack, [pool]));
      return chainLength(await stack.arm.journal());
    }

    const inARow = await chainOf(together.manifest({ master: zones }));
    const ownCloudInit = await chainOf(inTurn.manifest({ master: zones }, { cloudInit: "#cloud-config" }));
    return [
      {
        work: "Three new masters to Ready",
        trimtab: `a chain of ${counted(inARow, "operation")}`,
        beside: `${ownCloudInit} with the pool's own \`cloudInit\``,
        result: `${inARow} in a row`,
        target: `at most ${most} in a row`,
        met: inARow <= most,
        values: { inARow, ownCloudInit },
      },
    ];
  });
}
