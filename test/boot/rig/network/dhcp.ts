// Leases each machine its interface's primary address, with the routes and options that Azure sends.
import type { Cloud, Machine } from "../cloud.ts";
import { bytesOf, METADATA_ADDRESS, PLATFORM_ADDRESS } from "./addresses.ts";

const [YOUR_ADDRESS_AT, MAC_AT, OPTIONS_AT] = [16, 28, 240];
const [DISCOVER, OFFER, REQUEST, ACK] = [1, 2, 3, 5];
const option = { mask: 1, router: 3, dns: 6, lease: 51, type: 53, server: 54, routes: 121, wireServer: 245, end: 255 };

function typeOf(message: Buffer): number | undefined {
  for (let at = OPTIONS_AT; at < message.length; at += message[at] === 0 ? 1 : 2 + message[at + 1]) {
    if (message[at] === option.type) return message[at + 2];
  }
  return undefined;
}

function optionsFor({ subnet }: Machine, type: number): number[] {
  const [gateway, platform, mask] = [bytesOf(subnet.gateway), bytesOf(PLATFORM_ADDRESS), Buffer.alloc(4)];
  mask.writeUInt32BE(2 ** 32 - 2 ** (32 - subnet.bits));
  const routes = [0, ...gateway, 32, ...platform, ...gateway, 32, ...bytesOf(METADATA_ADDRESS), ...gateway];
  const values = { type: [type], server: platform, lease: [255, 255, 255, 255], mask, router: gateway, routes };
  const all = Object.entries({ ...values, dns: platform, wireServer: platform });
  return [...all.flatMap(([name, value]) => [option[name], value.length, ...value]), option.end];
}

export function answerDhcp(message: Buffer, cloud: Cloud): Buffer | undefined {
  const mac = message.toString("hex", MAC_AT, MAC_AT + 6);
  const machine = cloud.machines.find((one) => one.mac.replaceAll(":", "") === mac);
  const type = { [DISCOVER]: OFFER, [REQUEST]: ACK }[typeOf(message)];
  if (!machine || !type) return undefined;
  const reply = Buffer.concat([message.subarray(0, OPTIONS_AT), Buffer.from(optionsFor(machine, type))]);
  reply[0] = 2;
  bytesOf(machine.addresses[0]).copy(reply, YOUR_ADDRESS_AT);
  return reply;
}
