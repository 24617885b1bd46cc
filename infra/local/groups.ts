// Makes resource groups in the simulator, as a user would with `az group create`. Trimtab itself makes none.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { text } from "node:stream/consumers";

type Access = { arm: string; armCa: string; armToken: string; subscriptionId: string };

/** A group that is there from an earlier run is left as it is. Its location does not limit that of its resources. */
export async function ensureGroup(name: string, { arm, armCa, armToken, subscriptionId }: Access): Promise<void> {
  const url = `${arm}/subscriptions/${subscriptionId}/resourceGroups/${encodeURIComponent(name)}?api-version=2021-04-01`;
  const send = async (method: string, body?: object): Promise<{ isFine: boolean; answer: string }> => {
    const headers = { authorization: `Bearer ${armToken}`, "content-type": "application/json" };
    const sent = request(url, { method, headers, ca: armCa, agent: false }).end(JSON.stringify(body));
    const [response] = (await once(sent, "response")) as [IncomingMessage];
    return { isFine: Number(response.statusCode) < 300, answer: await text(response) };
  };
  if ((await send("GET")).isFine) return;
  const { isFine, answer } = await send("PUT", { location: "westeurope" });
  if (!isFine) throw new Error(`the simulator did not make the group ${name}: ${answer}`);
}
