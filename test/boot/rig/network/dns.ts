// Azure's resolver. It knows the machines, the labels of public addresses and the internet's sites, and nothing else.
import { same } from "../../../../infra/local/arm/ids.ts";
import type { Cloud } from "../cloud.ts";
import { bytesOf, INTERNET_ADDRESS } from "./addresses.ts";

const QUESTION_AT = 12;
const TYPE_A = 1;
const [FOUND, NO_SUCH_NAME] = [0x8180, 0x8183];
/** Points back at the question's name: type A, class IN, five seconds to live, four bytes. */
const RECORD = [0xc0, QUESTION_AT, 0, TYPE_A, 0, 1, 0, 0, 0, 5, 0, 4];

function addressOf(name: string, cloud: Cloud, isSite: (name: string) => boolean): string | undefined {
  if (isSite(name)) return INTERNET_ADDRESS;
  const labelled = cloud.ofType("publicIPAddresses").find(({ properties }) => same(properties.dnsSettings?.fqdn, name));
  return labelled?.properties.ipAddress ?? cloud.machines.find(({ hostName }) => same(hostName, name))?.addresses[0];
}

export function answerDns(query: Buffer, cloud: Cloud, isSite: (name: string) => boolean): Buffer | undefined {
  const labels: string[] = [];
  let at = QUESTION_AT;
  for (; query[at] > 0; at += query[at] + 1) labels.push(query.toString("latin1", at + 1, at + 1 + query[at]));
  if (at + 5 > query.length) return undefined;
  const address = addressOf(labels.join(".").toLowerCase(), cloud, isSite);
  const record = address && query.readUInt16BE(at + 1) === TYPE_A ? [...RECORD, ...bytesOf(address)] : [];
  const reply = Buffer.concat([query.subarray(0, at + 5), Buffer.from(record)]);
  reply.writeUInt16BE(address ? FOUND : NO_SUCH_NAME, 2);
  reply.fill(0, 6, QUESTION_AT).writeUInt16BE(record.length > 0 ? 1 : 0, 6);
  return reply;
}
