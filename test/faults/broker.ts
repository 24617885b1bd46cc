// What Service Bus and the Functions host do to messages: sessions, locks, redelivery and dead letters.
import { queues } from "../../shared/model/settings.ts";
import { after, sleep } from "./timeline.ts";
import type { Weather } from "./weather.ts";

const lockMs = 60_000;
const mostDeliveries = 10;

/** `handle` settles with whether the handler returned, threw or died. */
export function startBroker(weather: Weather, trace, handle) {
  const { dice } = weather;
  const results = [];
  const deadLetters = [];
  const sessions = new Map<string, Promise<void>>();
  const handled = new WeakSet();
  let sequence = 0;

  async function deliver(queue: string, message) {
    for (let delivery = 0; delivery < mostDeliveries; delivery++) {
      await sleep(dice.between(1, 20));
      const lockEnds = weather.strikes("lostLock", queue) ? [sleep(dice.pick([30, 200, 1000, 5000]))] : [];
      const ending = await Promise.race([handle(queue, message), ...lockEnds]);
      if (ending === "returned") return void handled.add(message);
      if (ending === "died") await sleep(dice.between(0, lockMs));
    }
    trace(`dead letter on ${queue}`);
    deadLetters.push(message);
  }

  function arrive(queue: string, message) {
    const { sessionId } = message;
    if (!sessionId) return void deliver(queue, message);
    const turn = sessions.get(sessionId) ?? Promise.resolve();
    sessions.set(
      sessionId,
      turn.then(() => deliver(queue, message)),
    );
  }

  function send(queue: string, { body, sessionId, notBefore = 0, onRace }) {
    const order = { time: Date.now(), sequence: ++sequence };
    const message = { body: JSON.parse(JSON.stringify(body)), sessionId, order, onRace };
    if (queue === queues.results) return void results.push(message.body);
    // Only a request is promised to arrive. A wake-up can be dead-lettered, and Event Grid can give up.
    if (queue !== queues.requests && weather.strikes("lostMessage", queue)) return;
    if (queue === queues.requests && weather.strikes("straggler"))
      return void after(300_000, () => arrive(queue, message));
    const delayMs = weather.strikes("delay", queue) ? dice.pick([100, 1000, 10_000, 120_000]) : 0;
    after(Math.max(0, notBefore - order.time) + delayMs * dice.fraction(), () => arrive(queue, message));
    if (weather.strikes("duplicate", queue)) after(dice.pick([0, 500, 60_000]), () => repeat(queue, message));
  }

  function repeat(queue: string, message) {
    // Until the first copy has been handled, nothing tells Trimtab that this one is a repeat.
    if (handled.has(message)) return send(queue, { ...message, onRace: undefined });
    message.onRace?.();
    return send(queue, message);
  }

  return { send, results, deadLetters };
}
