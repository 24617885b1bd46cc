import { subscribe } from "node:diagnostics_channel";
import { ServiceBusClient, type ServiceBusMessage, type ServiceBusReceivedMessage } from "@azure/service-bus";
import { once } from "../../shared/model/once.ts";
import { until } from "./until.ts";

// On loopback, Nagle's algorithm holds small AMQP frames back for 40 ms.
const sendAtOnce = once(() => subscribe("net.client.socket", ({ socket }) => socket.setNoDelay(true)));

export function busClient(connectionString: string): ServiceBusClient {
  sendAtOnce();
  return new ServiceBusClient(connectionString, { retryOptions: { maxRetries: 0 } });
}

type Received = ServiceBusReceivedMessage;

/** The queues of a stack, through the real client. */
export function queueAccess(connectionString: string) {
  const client = busClient(connectionString);
  const senders = new Map();
  const inboxes = new Map<string, Received[]>();

  /** Everything that has arrived on a queue and has not been taken by `receive`. Listening starts at first use. */
  function inbox(queue: string): Received[] {
    if (!inboxes.has(queue)) {
      const messages: Received[] = [];
      inboxes.set(queue, messages);
      const handlers = { processMessage: async (message) => void messages.push(message), processError: async () => {} };
      client
        .createReceiver(queue, { receiveMode: "receiveAndDelete" })
        .subscribe(handlers, { maxConcurrentCalls: 100 });
    }
    return inboxes.get(queue);
  }

  return {
    client,
    inbox,
    async send(queue: string, messages: ServiceBusMessage | ServiceBusMessage[]): Promise<void> {
      if (!senders.has(queue)) senders.set(queue, client.createSender(queue));
      await senders.get(queue).sendMessages(messages);
    },
    /** Waits for `count` messages that match, and takes them. The others stay in the inbox. */
    async receive(queue: string, matches = (_: Received): boolean => true, count = 1): Promise<Received[]> {
      const messages = inbox(queue);
      await until(() => messages.filter(matches).length >= count, { what: `${count} of ${matches} on ${queue}` });
      const taken = messages.filter(matches).slice(0, count);
      for (const message of taken) messages.splice(messages.indexOf(message), 1);
      return taken;
    },
    async deadLetters(queue: string): Promise<Received[]> {
      const receiver = client.createReceiver(queue, { subQueueType: "deadLetter" });
      return receiver.peekMessages(250).finally(() => receiver.close());
    },
    close: (): Promise<void> => client.close(),
  };
}
