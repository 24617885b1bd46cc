import { armId, sameText } from "../../../arm/id.ts";
import type { SecurityRule } from "../../../arm/network/security-rule.ts";
import type { Blocker, DesiredResource } from "../../../graph/controller.ts";
import { blocked, nameOf } from "../../../graph/messages.ts";
import { flatten } from "../../../graph/nodes.ts";
import { listAt } from "../../../model/json.ts";
import { ruleField } from "../../cluster-template/schema.ts";
import type { Layout, SubnetLayout } from "../layout.ts";
import { type Resource, securityGroups } from "../resources.ts";
import type { Context } from "./state.ts";

/** The rules in Azure that the group's body does not name, whether they are other people's or on their way out. */
function otherRules({ id, body }: Resource, { live }: Context): (SecurityRule & { id: string })[] {
  const names = new Set(listAt<SecurityRule>(body, "properties", "securityRules").map(({ name }) => armId(name)));
  return listAt<SecurityRule>(live.get(id), "properties", "securityRules")
    .filter(({ name }) => !names.has(armId(name)))
    .map((rule) => ({ ...rule, id: `${id}/securityRules/${rule.name}` }));
}

/** Rules change in the write that removes the old ones. A mix of the two versions could allow what neither does. */
export function declareSecurityGroups(layout: Layout, subnets: SubnetLayout[], context: Context): DesiredResource[] {
  const { root, inventory } = context;
  return securityGroups(layout, subnets).flatMap((group) => {
    const after = otherRules(group, context).flatMap(({ id }) => (inventory.owns(id) ? id : []));
    const declared = flatten({ ...group, owner: root.key, adopt: root.adopt });
    return declared.map((node) => (node.id === group.id ? node : { ...node, after }));
  });
}

export function ruleBlockers(layout: Layout, subnets: SubnetLayout[], context: Context): Blocker[] {
  return securityGroups(layout, subnets).flatMap((group) => {
    const foreign = otherRules(group, context).filter(({ id }) => !context.inventory.owns(id));
    const sharing = subnets.filter(({ securityGroup }) => securityGroup.id === group.id);
    return sharing.flatMap(({ securityGroup, field }) =>
      securityGroup.rules.flatMap(({ name, priority, direction }, index) => {
        const rival = foreign.find(
          ({ properties }) => properties.priority === priority && sameText(properties.direction, String(direction)),
        );
        if (!rival) return [];
        const where = { field: `${ruleField(field, index)}.priority`, id: `${group.id}/securityRules/${name}` };
        const message = `${nameOf(rival.id)} of ${nameOf(group.id)} has the priority ${priority}`;
        return blocked("PriorityTaken", message, "use another priority", where);
      }),
    );
  });
}
