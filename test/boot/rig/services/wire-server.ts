import type { Site } from "./http.ts";

const GOAL_STATE = `<GoalState><Incarnation>1</Incarnation><Container><ContainerId>container</ContainerId>
<RoleInstanceList><RoleInstance><InstanceId>instance</InstanceId></RoleInstance></RoleInstanceList>
</Container></GoalState>`;

/** As much of Azure's wire server as cloud-init needs to report that a machine is ready. */
export const wireServer: Site = (request, response) => response.end(request.method === "GET" ? GOAL_STATE : "");
