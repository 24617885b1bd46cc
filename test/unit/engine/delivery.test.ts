import { deliveryOf } from "../../../shared/queue/delivery.ts";

const [sent, now] = [Date.UTC(2030, 0, 1), Date.UTC(2030, 0, 2)];
const future = "2099-01-01T00:00:00";
const metadata = {
  enqueuedTime: "2030-01-01T00:00:00+00:00",
  enqueuedTimeUtc: "2030-01-01T00:00:00",
  sequenceNumber: 7,
  replyTo: "own",
};
const runtime = {
  clock: { now: () => now },
  bus: { peek: async (_queue, sequence) => (sequence === 7 ? { time: sent, replyTo: "own" } : undefined) },
};
const [past, other] = ["2001-01-01T00:00:00Z", { replyTo: "other" }];

test.each([
  ["nothing", {}, {}, [sent, 7, "own"]],
  ["one time", { ENQUEUEDTIME: past }, { enqueuedTime: past }, [sent, 7, "own"]],
  [
    "both times",
    { enqueuedtime: past, enqueuedTimeUTC: past },
    { enqueuedTime: past, enqueuedTimeUtc: past },
    [sent, 7, "own"],
  ],
  ["the reply queue", { replyto: "other" }, other, [sent, 7, "own"]],
  ["the sequence number", { sequencenumber: 99 }, { sequenceNumber: 99 }, [sent, 0, "own"]],
  ["anything, in JSON that only the host reads", "{ 'replyTo': 'other' }", other, [now, 0, undefined]],
  ["nothing, but the time is in the future", {}, { enqueuedTime: future }, [now, 7, "own"]],
])("a request whose body overwrites %s", async (_what, body, overwritten, expected) => {
  const { order, replyTo } = await deliveryOf(runtime, { body, metadata: { ...metadata, ...overwritten } });
  expect([order.time, order.sequence, replyTo]).toEqual(expected);
});
