// What Trimtab makes of an operation that fails, or whose result it cannot read.

import { refusal } from "./azure.ts";
import { masterPool } from "./shop.ts";
import { story } from "./world.ts";

test.each([
  ["says so", undefined],
  ["has expired", refusal(404, "NotFound")],
  ["may not be read", refusal(403, "AuthorizationFailed")],
])(
  "a disk whose deletion fails is deleted again if the operation %s",
  story(async (world, _, pollFault) => {
    const requests = world.azure.record();
    await world.establish(masterPool());
    const polls = requests().filter(({ path }) => path.includes("/DiskOperations/"));
    expect(new Set(polls.map(({ status }) => status))).toEqual(new Set([200]));

    const failure = { type: "failOperation", message: "An error occurred." };
    const deletion = world.azure.fault("DELETE", "etcddisk", failure, { times: 1 });
    if (pollFault) world.azure.fault("GET", "DiskOperations", pollFault);
    await world.delete(masterPool());
    await world.gone(masterPool());
    expect([deletion.hits(), world.azure.ofType("disks")]).toEqual([1, []]);
  }),
);
