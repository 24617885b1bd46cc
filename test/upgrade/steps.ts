// What the recorder and the test both do with a fixture, so that their results can be compared.
import { isTheirs } from "./azure.ts";
import { minute } from "./time.ts";

/** Longer than a write whose sender died can take to land. */
export const patienceMs = 20 * minute;

/** Ends Azure's refusals, makes the fixture's `remedy` calls, and lets the work finish. */
export async function finish(deployment, { remedy }) {
  deployment.azure.faults.clear();
  for (const [method, path] of remedy) await deployment.call(method, path, {});
  await deployment.run(patienceMs);
}

async function deleteObjects(deployment, isChosen) {
  for (const [path, object] of Object.entries(await deployment.objects())) {
    if (isChosen(object)) await deployment.call("DELETE", path);
  }
  await deployment.run(patienceMs);
}

export const deleteAllButClusters = (deployment) => deleteObjects(deployment, ({ kind }) => kind !== "Cluster");

/** A resource stays while it holds other people's children. Their owner removes them, and then the Clusters go. */
export async function deleteTheRest(deployment) {
  const { azure } = deployment;
  for (const { id, name, properties } of azure.resources()) {
    const lists = ["loadBalancingRules", "probes", "backendAddressPools", "securityRules"];
    const shared = lists.filter((list) => properties?.[list]?.some(isTheirs));
    // Trimtab did not make the nodes' security group, so no deletion waits for the rule in it.
    if (shared.length === 0 || name === "shop-nsg") continue;
    await azure.edit(id, (resource) => {
      for (const list of shared) resource.properties[list] = resource.properties[list].filter((one) => !isTheirs(one));
    });
  }
  await deployment.run(patienceMs);
  await deleteObjects(deployment, ({ kind }) => kind === "Cluster");
}
