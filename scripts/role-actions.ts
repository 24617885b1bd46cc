import assigner from "../infra/azure/roles/assigner.json" with { type: "json" };
import masters from "../infra/azure/roles/masters.json" with { type: "json" };
import network from "../infra/azure/roles/network.json" with { type: "json" };

/** The app imports nothing from infra/, so the doctor gets a copy of the roles. A test keeps it current. */
export const roles = { network, masters, assigner };

export const rolesCopy = "shared/service/operations/roles.json";
