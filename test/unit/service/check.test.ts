import { mergeRanges } from "../../../shared/arm/network/ip.ts";
import { validate } from "../../../shared/index.ts";
import { cluster as clusterKind } from "../../../shared/kinds/cluster/index.ts";
import { service as serviceKind } from "../../../shared/kinds/cluster/service/index.ts";
import { clusterNamed } from "../../support/objects.ts";
import { aService, INTERNAL, PREFIX } from "../../support/services.ts";

const at = (name) => `metadata.annotations[${PREFIX}${name}]`;
const fields = (causes) => causes.map(({ field }) => field);
const annotated = (name, value, more = {}) => [aService("web", { ...more, [name]: value }), at(name)];
const withSpec = (spec, field, annotations = {}) => [aService("web", annotations, spec), field];
const inTree = clusterNamed("shop", { profile: "in-tree" });

describe("a Service", () => {
  test.each([
    ["an internal annotation that is neither true nor false", ...annotated("azure-load-balancer-internal", "yes")],
    ...["loadBalancerAllowedRanges", "sourceCIDRs", "allowedIPs", "ipWhitelist"].map((name) => [
      `an allow list under the name ${name}`,
      ...withSpec({ [name]: ["192.0.2.0/24"] }, `spec.${name}`),
    ]),
    ["a range that is none", ...annotated("azure-allowed-ip-ranges", "10.0.0.0/33")],
    [
      "ranges in two places",
      ...withSpec({ loadBalancerSourceRanges: ["10.0.0.0/8"] }, at("azure-allowed-ip-ranges"), {
        "azure-allowed-ip-ranges": "10.0.0.0/8",
      }),
    ],
    ["a range given as a service tag", ...annotated("azure-allowed-service-tags", "10.0.0.0/8")],
    ["an address of the other family", ...withSpec({ loadBalancerIP: "fd00::1" }, "spec.loadBalancerIP")],
    ["a group name that would change the URL", ...annotated("azure-load-balancer-resource-group", "a/../b")],
    ["an IP name that would change the URL", ...annotated("azure-pip-name", "a?b")],
    ["a subnet name with a space", ...annotated("azure-load-balancer-internal-subnet", "apps ", INTERNAL)],
    ["a prefix id that is none", ...annotated("azure-pip-prefix-id", "block")],
    ["a tag that Azure refuses", ...annotated("azure-pip-tags", "a/b=c")],
    ["a DNS label that Azure refuses", ...annotated("azure-dns-label-name", "9lives")],
    ["an additional address that is none", ...annotated("azure-additional-public-ips", "192.0.2.1,x")],
    ["port 65535", ...withSpec({ ports: [65535] }, "spec.ports[0].port")],
    ["a port listed twice", ...withSpec({ ports: [80, { port: 80, nodePort: 31000 }] }, "spec.ports[1].port")],
    ["301 ports", ...withSpec({ ports: Array.from({ length: 301 }, (_, index) => index + 1) }, "spec.ports")],
    ["a misspelt type", ...withSpec({ type: "Loadbalancer" }, "spec.type")],
    ["Type for type", ...withSpec({ type: undefined, Type: "LoadBalancer" }, "spec.Type")],
    ["an allow list by a shorter name", ...withSpec({ sourceRanges: ["10.0.0.0/8"] }, "spec.sourceRanges")],
    ["internal as a field", ...withSpec({ internal: true }, "spec.internal")],
    ["the words of internal in another order", ...annotated("azure-internal-load-balancer", "true")],
    ["internal without azure", ...annotated("load-balancer-internal", "true")],
    ["source ranges with azure", ...annotated("azure-load-balancer-source-ranges", "10.0.0.0/8")],
    ["an allow list with a word missing", ...annotated("azure-allowed-ips", "10.0.0.0/8")],
    ["a private address on a public Service", ...withSpec({ loadBalancerIP: "10.1.0.60" }, "spec.loadBalancerIP")],
    ["an IP tag that is no pair", ...annotated("azure-pip-ip-tags", "RoutingPreference:Internet")],
    ["the tag value that Azure reserves", ...annotated("azure-pip-tags", "budget=Null")],
    [
      "SingleStack with two families",
      ...withSpec({ ipFamilyPolicy: "SingleStack", ipFamilies: ["IPv4", "IPv6"] }, "spec.ipFamilyPolicy"),
    ],
    ["125,000 ranges", ...annotated("azure-allowed-ip-ranges", "x,".repeat(125_000))],
  ])("is refused for %s", (_, service, field) => {
    expect(fields(validate(service).causes)).toEqual([field]);
  });

  test.each([
    [
      "an HTTP probe that appProtocol alone picks",
      ...withSpec({ ports: [{ port: 80, appProtocol: "http" }] }, "spec.ports[0].appProtocol"),
    ],
    [
      "a range with host bits",
      ...withSpec({ loadBalancerSourceRanges: ["10.0.0.0/8", "10.0.0.1/8"] }, "spec.loadBalancerSourceRanges[1]"),
    ],
    ["a range without a mask", ...annotated("azure-allowed-ip-ranges", "10.0.0.1")],
    ["a misspelt annotation", ...annotated("azure-dns-lable-name", "shop")],
    ["a misspelt annotation of private link", ...annotated("azure-pls-fqdn", "shop.example.com")],
    ["PreferDualStack", ...withSpec({ ipFamilyPolicy: "PreferDualStack" }, "spec.ipFamilyPolicy")],
    ["an IPv6 address without that family", ...annotated("azure-load-balancer-ipv6", "2001:db8::1")],
    [
      "a pinned address beside a named one",
      ...withSpec({ loadBalancerIP: "192.0.2.1" }, "spec.loadBalancerIP", { "azure-pip-name": "own" }),
    ],
    [
      "the older allow list beside the field",
      ...withSpec({ loadBalancerSourceRanges: ["10.0.0.0/8"] }, at("load-balancer-source-ranges"), {
        "load-balancer-source-ranges": "192.0.2.0/24",
      }),
    ],
    ["an unknown Azure annotation", ...annotated("azure-make-it-fast", "true")],
    ["a setting of private link without one", ...annotated("azure-pls-name", "link")],
    ["several load balancers", ...annotated("azure-load-balancer-configurations", "a")],
    ["a port that it does not have", ...annotated("port_81_no_lb_rule", "true")],
    ["a switch that is neither true nor false", ...annotated("azure-load-balancer-disable-tcp-reset", "on")],
    ["a subnet on a public Service", ...annotated("azure-load-balancer-internal-subnet", "apps")],
    ["a deny rule without ranges", ...annotated("azure-deny-all-except-load-balancer-source-ranges", "true")],
    ["a tag that is no pair", ...annotated("azure-pip-tags", "a=b,c")],
    ["a field that Kubernetes has yet to add", ...withSpec({ balancing: { by: "Maglev" } }, "spec.balancing")],
    ["an unknown field of a port", ...withSpec({ ports: [{ port: 80, weight: 2 }] }, "spec.ports[0].weight")],
    ["a misspelt field", ...withSpec({ sessionAfinity: "ClientIP" }, "spec.sessionAfinity")],
    [
      "a node port that the cluster has yet to allocate",
      ...withSpec({ ports: [{ port: 80, nodePort: undefined }] }, "spec.ports[0].nodePort"),
    ],
  ])("is allowed, with a warning of %s", (_, service, field) => {
    const { causes, warnings } = validate(service);
    expect([causes, fields(warnings)]).toEqual([[], [field]]);
  });

  test.each([
    [
      "PreferDualStack, from a cluster with one family",
      aService("web", {}, { ipFamilyPolicy: "PreferDualStack", ipFamilies: ["IPv4"], clusterIPs: ["10.0.0.9"] }),
    ],
    ["no type, which means ClusterIP", aService("web", {}, { type: undefined })],
    ["blank addresses, as charts print them", aService("web", { "azure-pip-name": "" }, { loadBalancerIP: null })],
    [
      "appProtocol with a path",
      aService(
        "web",
        { "azure-load-balancer-health-probe-request-path": "/up" },
        { ports: [{ port: 80, appProtocol: "http" }] },
      ),
    ],
    [
      "a UDP port without a node port",
      aService("web", {}, { ports: [{ port: 53, protocol: "UDP", nodePort: undefined }] }),
    ],
    [
      "anything, if its type is not LoadBalancer",
      aService("web", { "azure-load-balancer-internal": "?" }, { type: "NodePort" }),
    ],
    [
      "anything, if its class is another controller's",
      aService("web", { "azure-load-balancer-internal": "?" }, { loadBalancerClass: "example.com/lb" }),
    ],
  ])("passes without a word with %s", (_, service) => {
    expect(validate(service, { applying: true })).toEqual({ allowed: true, causes: [], warnings: [] });
  });

  test("is told what the in-tree profile ignores, and which annotation was meant", () => {
    const [newer, field] = annotated("azure-disable-load-balancer-floating-ip", "true");
    expect(fields(validate(newer, { cluster: inTree }).warnings)).toEqual([field]);
    const unprefixed = aService();
    unprefixed.metadata.annotations["service.kubernetes.io/azure-load-balancer-internal"] = "true";
    expect(validate(unprefixed).causes[0].message).toContain(`did you mean "${PREFIX}azure-load-balancer-internal"`);
  });

  test("passes without a word with other vendors' annotations, a null one, and ordinary labels", () => {
    const service = aService("web", {}, { selector: { type: "LoadBalancer", loadbalancer: "yes", namespace: "a" } });
    service.metadata.labels = {
      internal: "true",
      "load-balancer": "public",
      "trimtab/bridge": "x",
      "trimtab/cluster": "shop",
    };
    const others = `service.beta.kubernetes.io/aws-load-balancer-internal service.beta.kubernetes.io/oci-load-balancer-internal
      service.beta.kubernetes.io/openstack-internal-load-balancer service.beta.kubernetes.io/aws-load-balancer-subnets
      service.beta.kubernetes.io/aws-load-balancer-private-ipv4-addresses service.beta.kubernetes.io/oci-load-balancer-subnet1
      service.beta.kubernetes.io/do-loadbalancer-allow-rules service.beta.kubernetes.io/alibaba-cloud-loadbalancer-address-type
      networking.gke.io/load-balancer-type networking.gke.io/internal-load-balancer-subnet metallb.io/loadBalancerIPs
      kube-vip.io/loadbalancerIPs lb.stackit.cloud/internal-lb load-balancer.hetzner.cloud/ipv4 lbipam.cilium.io/ips
      azure.workload.identity/client-id external-dns.alpha.kubernetes.io/internal-hostname`;
    for (const key of others.split(/\s+/)) service.metadata.annotations[key] = "true";
    service.metadata.annotations["example.com/owner"] = null;
    expect(validate(service, { applying: true })).toEqual({ allowed: true, causes: [], warnings: [] });
  });

  const local = { externalTrafficPolicy: "Local", healthCheckNodePort: 32000 };
  const probe = (setting) => `azure-load-balancer-health-probe-${setting}`;
  const shared = clusterNamed("shop", { clusterServiceLoadBalancerHealthProbeMode: "shared" });

  test.each([
    [probe("protocol"), "https", {}, local, undefined, /Local.*healthCheckNodePort.*\/healthz/],
    [probe("request-path"), "/alive", {}, local, undefined, /Local/],
    ["port_80_health-probe_interval", "9", {}, local, undefined, /Local/],
    [probe("request-path"), "/alive", {}, {}, undefined, /TCP probe has no path/],
    [probe("request-path"), "/alive", {}, {}, inTree, /only if .*protocol is http/],
    [probe("interval"), "9", {}, {}, shared, /shared probe/],
    [probe("interval"), "9", {}, { ports: [{ port: 53, protocol: "UDP" }] }, undefined, /only a TCP port/],
    [probe("interval"), "9", { "port_80_health-probe_interval": "7" }, {}, undefined, /annotation of its own/],
    ["port_80_health-probe_port", "8080", { port_80_no_probe_rule: "true" }, {}, undefined, /nothing to probe/],
    [
      probe("protocol"),
      "http",
      {},
      { ports: [{ port: 80, appProtocol: "tcp" }] },
      undefined,
      /appProtocol comes first/,
    ],
  ])("is told why %s: %s has no effect with %j and %j", (name, value, others, spec, cluster, why) => {
    const [without, service] = [aService("web", others, spec), aService("web", { ...others, [name]: value }, spec)];
    expect(serviceKind.render(service, { cluster })).toEqual(serviceKind.render(without, { cluster }));
    expect(validate(service, { cluster }).warnings).toMatchObject([
      { field: at(name), message: expect.stringMatching(why) },
    ]);
  });

  test("is not warned of probe annotations that are used", () => {
    const annotations = { [probe("interval")]: "9", [probe("protocol")]: "http", [probe("request-path")]: "/up" };
    expect(validate(aService("web", annotations)).warnings).toEqual([]);
    expect(validate(aService("web", { ...annotations, "port_80_health-probe_port": "8080" }, local)).warnings).toEqual(
      [],
    );
  });

  test.each([[{}], [{ ipFamilies: ["IPv6"] }]])("has both families with RequireDualStack and %j", (spec) => {
    const both = serviceKind.render(aService("web", {}, { ipFamilies: ["IPv4", "IPv6"] }), {});
    expect(serviceKind.render(aService("web", {}, { ipFamilyPolicy: "RequireDualStack", ...spec }), {})).toEqual(both);
  });

  test("gets a routing preference only in a Cluster whose addresses are zone-redundant", () => {
    const [service, field] = annotated("azure-pip-ip-tags", "RoutingPreference=Internet");
    const causesIn = (zones) => fields(validate(service, { cluster: clusterNamed("shop", { zones }) }).causes);
    expect([causesIn(["2"]), causesIn(undefined)]).toEqual([[field], []]);
  });

  test("may blank what keeps its address only by force, and may always remove it", () => {
    const [oldObject, field] = annotated("azure-pip-ip-tags", "RoutingPreference=Internet");
    const blank = aService("web", { "azure-pip-ip-tags": "" });
    expect(fields(validate(blank, { oldObject }).causes)).toEqual([field]);
    expect([validate(blank, { oldObject, force: true }).allowed, validate(aService(), { oldObject }).allowed]).toEqual([
      true,
      true,
    ]);
  });

  test("is rendered without the path that the in-tree provider puts on a TCP probe", () => {
    const local = aService(
      "web",
      { "azure-load-balancer-health-probe-protocol": "tcp" },
      { externalTrafficPolicy: "Local", healthCheckNodePort: 32000 },
    );
    expect(serviceKind.render(local, { cluster: inTree }).probes[0].properties).toEqual({
      protocol: "Tcp",
      port: 32000,
      intervalInSeconds: 5,
      numberOfProbes: 2,
    });
  });

  test("names every id outside its Cluster that it makes Trimtab touch", () => {
    const prefix = "/subscriptions/s/resourceGroups/other/providers/Microsoft.Network/publicIPPrefixes/block";
    const service = aService("web", { "azure-pip-prefix-id": prefix, "azure-load-balancer-resource-group": "ips" });
    expect(serviceKind.stored.armIds(service, inTree).map(({ id }) => id)).toEqual([
      expect.stringContaining("/resourceGroups/ips/"),
      prefix,
    ]);
  });
});

describe("a Cluster", () => {
  const node = (name, address) => ({ name, address });

  test.each([
    [{ vnetname: "x" }, "spec.vnetname"],
    [{ profile: "legacy" }, "spec.profile"],
    [{ nodes: [node("a", "10.1")] }, "spec.nodes[0].address"],
    [{ nodes: [node("a", "fd00::1"), node("b", "FD00:0::1")] }, "spec.nodes[1].address"],
    [{ nodes: [node("a", "10.1.0.4"), node("a", "10.1.0.5")] }, "spec.nodes[1].name"],
    [{ tags: "a=b,c" }, "spec.tags"],
    [{ tags: { budget: "null" } }, "spec.tags[budget]"],
    [{ loadBalancerName: "x".repeat(72) }, "spec.loadBalancerName"],
    [{ loadBalancerSku: "basic", disableOutboundSNAT: true }, "spec.disableOutboundSNAT"],
  ])("is refused for %j", (spec, field) => {
    expect(fields(validate(clusterNamed("shop", spec)).causes)).toEqual([field]);
  });

  test("reads the blank values of azure.json as unset", () => {
    const blanks = {
      vnetResourceGroup: "",
      loadBalancerName: null,
      loadBalancerSku: "",
      tags: "",
      disableOutboundSNAT: null,
      clusterServiceSharedLoadBalancerHealthProbePort: 0,
    };
    const [blank, plain] = [clusterNamed("shop", blanks), clusterNamed("shop")];
    expect(validate(blank, { oldObject: plain })).toEqual({ allowed: true, causes: [], warnings: [] });
    expect(clusterKind.render(blank, {})).toEqual(clusterKind.render(plain, {}));
    const moved = validate(blank, { oldObject: clusterNamed("shop", { vnetResourceGroup: "network" }) });
    expect(fields(moved.causes)).toEqual(["spec.vnetResourceGroup"]);
  });

  test("keeps the space before the tag value null, as the provider does", () => {
    expect(clusterKind.render(clusterNamed("shop", { tags: "a= b ,budget= null" }), {}).tags).toEqual({
      a: "b",
      budget: " null",
    });
  });

  test.each([["Trimtab/deletion"], ["trimtab.io/deletion"], ["trimtab-deletion"], ["trimtb/drift"]])(
    "is refused for the annotation %s, as every stored kind is",
    (name) => {
      const cluster = { ...clusterNamed("shop"), metadata: { name: "shop", annotations: { [name]: "protect" } } };
      expect(validate(cluster).causes).toMatchObject([{ message: expect.stringContaining('did you mean "trimtab/d') }]);
    },
  );

  test("of the Basic SKU can be rendered and not applied", () => {
    const basic = clusterNamed("shop", { loadBalancerSku: "Basic" });
    expect([validate(basic).allowed, validate(basic, { applying: true }).allowed]).toEqual([true, false]);
  });

  test.each([
    [{ clusterName: "other" }, ["spec.clusterName"]],
    [{ location: "northeurope", subnetName: "other" }, ["spec.location", "spec.subnetName"]],
    [{ vnetName: "other", loadBalancerResourceGroup: "other" }, ["spec.vnetName", "spec.loadBalancerResourceGroup"]],
    [
      { clusterName: "shop", location: "West Europe", vnetResourceGroup: "SHOP", profile: "in-tree", nodes: undefined },
      [],
    ],
  ])("cannot be moved by an edit: %j", (spec, refused) => {
    expect(fields(validate(clusterNamed("shop", spec), { oldObject: clusterNamed("shop") }).causes)).toEqual(refused);
  });

  test("keeps the nodes that the bridge gave it when it is applied without any", () => {
    const { prepare } = clusterKind.stored;
    const [listed, bare] = [clusterNamed("shop"), clusterNamed("shop", { nodes: undefined })];
    const bridged = { ...listed, metadata: { name: "shop", annotations: { "trimtab/nodes": "bridge" } } };
    expect(prepare(bare, bridged)).toEqual(bridged);
    expect(prepare(bare, listed)).toEqual(bare);
    expect(prepare(listed, bridged)).toEqual(listed);
  });
});

test.each([
  ["10.0.0.0/9 10.128.0.0/10 10.192.0.0/10", "10.0.0.0/8"],
  ["10.0.1.0/24 10.0.2.0/24", "10.0.1.0/24 10.0.2.0/24"],
  ["10.1.0.0/16 0.0.0.0/0 10.1.0.0/16", "0.0.0.0/0"],
  ["fd00::/9 192.0.2.1/32 fd80::/9", "192.0.2.1/32 fd00::/8"],
])("the source ranges %s merge into %s", (given, merged) => {
  expect(mergeRanges(given.split(" ")).join(" ")).toBe(merged);
});
