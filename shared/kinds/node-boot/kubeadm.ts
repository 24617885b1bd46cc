import type { JsonObject } from "../../model/json.ts";
import { nodePaths as paths } from "./paths.ts";

export const criSocket = "unix:///run/containerd/containerd.sock";

/** A file of kubeadm's. JSON is YAML too. It is kept to ASCII, since YAML reads some other characters as line breaks. */
export function kubeadmDocuments(...objects: JsonObject[]): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return objects
    .map((object) => JSON.stringify({ apiVersion: "kubeadm.k8s.io/v1beta4", ...object }, undefined, 2))
    .map((json) => `---\n${json.replace(/[^\n -~]/g, escaped)}\n`)
    .join("");
}

/** `reset_node` comes before each try of `kubeadm init` or `join`, and clears what the try before it left. */
export const kubeadmFunctions = `
reset_node() {
  if [[ -e ${paths.state}/kubeadm.tried ]]; then
    # With this file, kubeadm would first wait for the API server. The skipped phase would delete etcd's data.
    rm -f /etc/kubernetes/admin.conf
    kubeadm reset --force --skip-phases remove-etcd-member --cri-socket ${criSocket}
  else
    save ${paths.state}/kubeadm.tried </dev/null
  fi
}
`;
