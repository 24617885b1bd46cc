// Every other test's bodies pass through this check, so it has to be able to fail.
import { faultsIn, hasArmTypes } from "../../support/arm-types.ts";

const probe = (properties) => ({ location: "westeurope", properties: { probes: [{ name: "p", properties }] } });
const at = ".properties.probes[].properties";
const sound = { protocol: "Tcp", port: 80 };

(hasArmTypes ? describe : describe.skip)("bodies are checked against Microsoft's type definitions", () => {
  test.each([
    ["a sound body", "creation", sound, []],
    ["another case of an enum", "creation", { ...sound, protocol: "TCP" }, []],
    ["a misspelt field", "update", { ...sound, requestpath: "/" }, [`${at}.requestpath is unknown`]],
    ["a number as text", "reply", { ...sound, port: "80" }, [`${at}.port is no integer in range`]],
    ["a value outside an enum", "update", { ...sound, protocol: "Udp" }, [`${at}.protocol cannot be Udp`]],
    ["a missing field", "update", { protocol: "Tcp" }, [`${at}.port is required`]],
    ["a read-only field", "creation", { ...sound, loadBalancingRules: [] }, [`${at}.loadBalancingRules is read-only`]],
    ["one that is sent back as it was read", "update", { ...sound, loadBalancingRules: [] }, []],
  ])("%s", (_, use, properties, faults) => {
    expect(faultsIn("Microsoft.Network/loadBalancers", probe(properties), use)).toEqual(faults);
  });
});
