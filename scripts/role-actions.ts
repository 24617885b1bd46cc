export { roles } from "../infra/azure/roles.ts";

/** The app imports nothing from infra/, so the doctor gets a copy of the roles. A test keeps it current. */
export const rolesCopy = "shared/arm/roles.json";
