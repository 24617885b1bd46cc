// Services share a private address only if they ask for it.

import { cluster, INTERNAL, service } from "./shop.ts";
import { story } from "./world.ts";

test(
  "a Service that becomes internal again does not join the one that has kept its old frontend",
  story(async (world) => {
    const first = service("first", INTERNAL);
    const second = (annotations = {}) => service("second", { ...INTERNAL, ...annotations }, { ports: [81] });
    await world.establish(cluster(), first);
    const address = await world.addressOf(first);
    await world.establish(second({ "azure-load-balancer-ipv4": address }));
    await world.establish(service("first"));
    await world.establish(second());

    await world.establish(first);
    expect(await world.addressOf(second())).toBe(address);
    expect(await world.addressOf(first)).not.toBe(address);
  }),
);
