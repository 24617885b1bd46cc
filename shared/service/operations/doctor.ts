// The checks that only the deployment can make, with its own identity. Each stands alone, so one outage hides no other.
import { setTimeout as sleep } from "node:timers/promises";
import { allowedScopes } from "../../arm/allowed-scopes.ts";
import { type Group, groupId, isWithin } from "../../arm/id.ts";
import { deadLettersInReach } from "../../engine/bus.ts";
import { isPending } from "../../engine/reconcile.ts";
import { isReadOnly, type Runtime } from "../../engine/runtime.ts";
import { isLive } from "../../engine/status.ts";
import { isoTime, minute, second } from "../../model/clock.ts";
import { collect } from "../../model/collections.ts";
import { textAt } from "../../model/json.ts";
import { once } from "../../model/once.ts";
import { messageOf } from "../../model/request-error.ts";
import { queues } from "../../model/settings.ts";
import { encode } from "../../store/format.ts";
import type { Wake } from "../../store/records.ts";
import { isRestoring } from "../../store/restoring.ts";
import { controlPartition } from "./archive.ts";
import { type Check, type Diagnosis, diagnosisOf, type Finding, fault, fine, remark } from "./check.ts";
import { checkRights, type Permission } from "./check-rights.ts";
import { checkSettings } from "./check-settings.ts";
import { checkSweep } from "./check-sweep.ts";
import { allQueues } from "./messages.ts";

const timeoutMs = 20 * second;
// Longer than a function may run, so that slow work is not reported as stalled.
const overdueMs = 15 * minute;

const mendRights =
  "check TRIMTAB_CLIENT_ID and TRIMTAB_ARM_ENDPOINT, and that Trimtab's identity has its roles there, which azd up gives";
const mendStore =
  "check TRIMTAB_TABLES_ENDPOINT, the account's firewall, and that Trimtab's identity is a Storage Table Data Contributor there";
const mendBus =
  "check ServiceBus__fullyQualifiedNamespace, that the queue exists, and that Trimtab's identity is a Service Bus Data Sender and Receiver";

export async function diagnose(runtime: Runtime, env: NodeJS.ProcessEnv): Promise<Diagnosis> {
  const { store, settings, clock } = runtime;
  const wakes = once(() => collect(store.scopes.wakes()));
  const pools = once(() => groupsOfPools(runtime));
  const checks = await Promise.all([
    runCheck("settings", "see docs/settings.md", async () => checkSettings(runtime.kinds, env)),
    runCheck("store", mendStore, () => checkStore(runtime)),
    runCheck("queues", mendBus, () => checkQueues(runtime)),
    runCheck("dead letters", mendBus, () => checkDeadLetters(runtime)),
    runCheck("reconciler", "fix the store first", async () => [checkWork(await wakes(), clock.now())]),
    ...allowedScopes(settings.TRIMTAB_SCOPES).map((scope) =>
      runCheck(
        "rights",
        mendRights,
        async () => {
          const permissions = await runtime.azure.list<Permission>(
            `${scope}/providers/Microsoft.Authorization/permissions`,
          );
          const hasMasters = (await pools()).some((group) => isWithin(group, scope));
          return [checkRights({ scope, permissions, hasMasters })];
        },
        scope,
      ),
    ),
    runCheck("sweep", "fix the store first", async () => {
      const storedSince = (await wakes()).reduce((oldest, { at }) => Math.min(oldest, at), clock.now());
      return [checkSweep(env, { ...(await store.sweep.read()), storedSince, now: clock.now() })];
    }),
  ]);
  return diagnosisOf(checks.flat());
}

async function runCheck(name: string, mend: string, check: () => Promise<Finding[]>, subject = name): Promise<Check[]> {
  const findings = await withTimeout(check()).catch((error: unknown) => [
    fault(`${subject} could not be checked: ${problemOf(error)}`, mend),
  ]);
  return findings.map((finding) => ({ name, ...finding }));
}

function withTimeout<T>(work: Promise<T>, withinMs = timeoutMs): Promise<T> {
  const late = sleep(withinMs, undefined, { ref: false }).then(() =>
    Promise.reject(new Error(`no answer in ${withinMs / second} s`)),
  );
  return Promise.race([work, late]);
}

function problemOf(error: unknown): string {
  return (messageOf(error).split("\n")[0] || textAt(error, "code") || "it gave no reason").slice(0, 500);
}

async function checkStore({ store, settings, clock }: Runtime): Promise<Finding[]> {
  await store.tables.records.commit(controlPartition, [{ key: "doctor", put: encode(clock.now()) }]);
  const [pause, rejected] = await Promise.all([store.pause.read(), store.messages.rejected()]);
  if (isRestoring(pause)) return [fault("a restore has not finished", "run trimtab restore again, with the same file")];
  const { suspension } = pause;
  const findings = [fine("can be read and written")];
  if (suspension && !(Date.parse(suspension.until ?? "") <= clock.now())) {
    findings.push(
      remark(`everything is suspended, by ${suspension.who}: ${suspension.reason}`, "trimtab resume --all"),
    );
  }
  if (isReadOnly(settings)) findings.push(remark("TRIMTAB_READ_ONLY stops all writes to Azure", "set it to false"));
  if (rejected.length > 0)
    findings.push(remark(`rejected messages are kept: ${rejected.length}`, "see trimtab messages"));
  return findings;
}

async function checkQueues({ bus, settings, clock }: Runtime): Promise<Finding[]> {
  const names = allQueues(settings);
  const probes = names.map((queue) =>
    withTimeout(bus.probe(queue), timeoutMs / 2).then(
      () => [],
      (error: unknown) => [fault(`${queue} cannot be sent to: ${problemOf(error)}`, mendBus)],
    ),
  );
  const faults = (await Promise.all(probes)).flat();
  if (faults.length > 0) return faults;
  const oldest = await bus.oldest(queues.requests);
  if (oldest === undefined || oldest + overdueMs > clock.now()) return [fine(`all ${names.length} can be sent to`)];
  return [
    fault(
      `a request has waited since ${isoTime(oldest)}`,
      "check that the function requests is enabled, and see its errors in the log",
    ),
  ];
}

async function checkDeadLetters({ bus, settings }: Runtime): Promise<Finding[]> {
  const found = await Promise.all(allQueues(settings).map((queue) => bus.deadLetters.peek(queue, deadLettersInReach)));
  const mend = "list them with trimtab messages; fix the cause, then use trimtab replay or trimtab discard";
  const faults = found.flatMap(([first, ...rest]) => {
    const count = `${rest.length + 1}${rest.length + 1 < deadLettersInReach ? "" : " or more"}`;
    return first ? [fault(`${first.queue} has ${count}, the oldest from ${isoTime(first.order.time)}`, mend)] : [];
  });
  return faults.length > 0 ? faults : [fine("there are none")];
}

function checkWork(wakes: Wake[], now: number): Finding {
  const overdue = wakes.filter((wake) => isPending(wake) && wake.at + overdueMs < now).map(({ scope }) => scope);
  if (overdue.length === 0) return fine("no wake-up is overdue");
  const message = `${overdue.length} of ${wakes.length} scopes were woken and have not answered, such as ${overdue[0]}`;
  return fault(message, "check that the function reconcile is enabled, and see its errors in the log");
}

/** Empty if the store is down, which the store's own check reports. */
async function groupsOfPools({ store }: Runtime): Promise<string[]> {
  const pools = await withTimeout(collect(store.scopes.roots("MasterPool")), timeoutMs / 2).catch(() => []);
  return pools.filter(isLive).map(({ intent }) => groupId(intent.value.object?.spec as Group));
}
