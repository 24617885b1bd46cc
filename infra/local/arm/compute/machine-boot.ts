// Which sizes boot which images.
// A series that is not listed boots both generations, and an unknown image boots anywhere.
import { same } from "../ids.ts";
import { refuse } from "../refusal.ts";
import type { Write } from "../resource-type.ts";
import type { Machine } from "./machine-schema.ts";
import { refuseParameter } from "./refusals.ts";

const series = (names: string): Set<string> => new Set(names.toLowerCase().split(/\s+/));

const NVME_ONLY =
  series(`Dsv6 Ddsv6 Dlsv6 Dldsv6 Dasv6 Dadsv6 Dalsv6 Daldsv6 Esv6 Edsv6 Easv6 Eadsv6 Fasv6 Falsv6 Famsv6
  Dasv7 Dadsv7 Dalsv7 Daldsv7 Easv7 Eadsv7 Fasv7`);
const GENERATION_1_ONLY = series("A Av2 Amv2 D Dv2 Dv3 Ev3 Eiv3 F G H Hm Hr Hmr NC NCr NV NPs");
const GENERATION_2_ONLY = series(`DCsv2 DCv2 DCsv3 DCdsv3 DCasv5 DCadsv5 ECasv5 ECadsv5 FXmds Msv2 Mmsv2 Mdsv2 Mdmsv2
  NCadsv4 NDrsv2 NDasrv4 NDamsrv4`);

/** `Standard_E8-4ds_v5` is of the series `edsv5`. */
function seriesOf({ properties }: Machine): string {
  const [, first = "", ...rest] = properties.hardwareProfile.vmSize.toLowerCase().split("_");
  return first.replace(/[\d-]+/, "") + (rest.find((part) => /^v\d+$/.test(part)) ?? "");
}

/** Canonical's SKUs say what they are for. Until 24.04 the plain one was generation 1. */
function needsOf({ properties }: Machine): { architecture: string; generation: number } | undefined {
  const { publisher, offer = "", sku = "" } = properties.storageProfile.imageReference ?? {};
  if (same(publisher, "microsoft-aks") && /^aks-engine-/i.test(sku)) return { architecture: "x64", generation: 1 };
  if (!same(publisher, "Canonical") || !/ubuntu/i.test(offer)) return undefined;
  if (/arm64$/i.test(sku)) return { architecture: "Arm64", generation: 2 };
  const plain = /^ubuntu-\d/i.test(offer) ? 2 : 1;
  return { architecture: "x64", generation: Number(/gen([12])$/i.exec(sku)?.[1] ?? plain) };
}

/** At creation, and at a resize. */
export function checkBoots({ body, before }: Write<Machine>): void {
  const { vmSize } = body.properties.hardwareProfile;
  if (same(vmSize, before?.body.properties.hardwareProfile.vmSize)) return;
  const [name, needs] = [seriesOf(body), needsOf(body)];
  const architecture = /^[bde]p/.test(name) ? "Arm64" : "x64";
  const refused = needs?.generation === 1 ? [GENERATION_2_ONLY, NVME_ONLY] : [GENERATION_1_ONLY];
  if (needs && refused.some((names) => names.has(name))) {
    refuse("BadRequest", `The selected VM size '${vmSize}' cannot boot Hypervisor Generation '${needs.generation}'.`);
  }
  if (needs && needs.architecture !== architecture) {
    refuse("BadRequest", `The VM size '${vmSize}' is for ${architecture}, and the image for ${needs.architecture}.`);
  }
  if (before && NVME_ONLY.has(seriesOf(before.body)) !== NVME_ONLY.has(name)) {
    const controller = NVME_ONLY.has(name) ? "SCSI" : "NVMe";
    refuseParameter("vmSize", `The VM size '${vmSize}' cannot boot with DiskControllerType '${controller}'.`);
  }
}
