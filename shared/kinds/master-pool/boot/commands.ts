// What Trimtab runs on a master through ARM. A run command reports no exit status, so each script ends by printing
// one line, `trimtab: WORD detail`. Every value put into a script is a name, an address or a token made by Trimtab.
import { valueAt } from "../../../model/json.ts";
import { apiPort } from "../resources/names.ts";
import { paths } from "./scripts.ts";

export type Answer = { word: "up" | "booting" | "done" | "failed"; detail: string };

const adminConfig = "/etc/kubernetes/admin.conf";

function script(name: string, body: string): string {
  return `#!/bin/sh
# trimtab ${name}
answer() {
  echo "trimtab: $*"
  exit 0
}
${body}`;
}

export function waitUntilUpScript(): string {
  return script(
    "wait-until-up",
    `timeout 300 cloud-init status --wait >/dev/null 2>&1
status=$?
stage=$(cat ${paths.state}/stage 2>/dev/null)
[ "$status" = 124 ] && answer booting "$stage"
[ -n "$stage" ] && [ "$stage" != "done" ] && answer failed "its boot stopped while $stage"
# Status 2 means that cloud-init had only warnings.
[ -z "$stage" ] && [ "$status" != 0 ] && [ "$status" != 2 ] && answer failed "cloud-init reports an error"
for _ in $(seq 30); do
  curl -fsS --max-time 5 --noproxy '*' --cacert ${paths.pki}/ca.crt --resolve kubernetes:${apiPort}:127.0.0.1 \\
    https://kubernetes:${apiPort}/readyz >/dev/null 2>&1 && answer up
  sleep 5
done
answer failed "its API server does not answer /readyz"
`,
  );
}

/** Takes lost masters out of etcd and out of the node list. `helper` is the master that this runs on. */
export function removeMembersScript(helper: string, lost: { name: string; address: string }[]): string {
  const etcdPki = `${paths.pki}/etcd`;
  return script(
    "remove-members",
    `export KUBECONFIG=${adminConfig}
in_etcd() {
  kubectl --request-timeout 60s --namespace kube-system exec etcd-${helper} -- etcdctl --cacert ${etcdPki}/ca.crt \\
    --cert ${etcdPki}/healthcheck-client.crt --key ${etcdPki}/healthcheck-client.key "$@"
}
remove() {
  # A late copy of this command must not remove the master that has since taken the address.
  in_etcd --endpoints "https://$2:2379" endpoint status >/dev/null 2>&1 && answer failed "etcd still runs at $2"
  members=$(in_etcd --endpoints https://127.0.0.1:2379 member list) || answer failed "etcd does not list its members"
  for id in $(echo "$members" | grep -F "https://$2:2380" | cut -d, -f1); do
    in_etcd --endpoints https://127.0.0.1:2379 member remove "$id" || answer failed "etcd refused to remove $1"
  done
  kubectl --request-timeout 60s delete node "$1" --ignore-not-found || answer failed "the node $1 could not be deleted"
}
in_etcd --endpoints https://127.0.0.1:2379 endpoint health || answer failed "etcd has no quorum"
${lost.map(({ name, address }) => `remove ${name} ${address}\n`).join("")}answer "done"
`,
  );
}

export function createTokenScript(token: string, seconds: number): string {
  return script(
    "create-token",
    `kubeadm token create ${token} --ttl ${seconds}s --description "trimtab join-command" \\
  --kubeconfig ${adminConfig} >/dev/null 2>&1 || answer failed "kubeadm could not create a token"
answer "done"
`,
  );
}

/** Undefined if the script did not get as far as answering. */
export function answerIn(output: unknown): Answer | undefined {
  const statuses = valueAt(output, "value");
  const text = (Array.isArray(statuses) ? statuses : []).map((status) => valueAt(status, "message")).join("\n");
  const [, word, detail = ""] = /^trimtab: (up|booting|done|failed)\b ?(.{0,200})/m.exec(text) ?? [];
  return word ? { word: word as Answer["word"], detail } : undefined;
}
