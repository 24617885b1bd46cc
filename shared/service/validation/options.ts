import type { ValidateOptions } from "../../kinds/kind.ts";
import { textAt } from "../../model/json.ts";
import { isOn, listSetting, type Settings } from "../../model/settings.ts";
import type { Warn } from "../../telemetry/log.ts";

/**
 * The options that the app's settings give to `validate`, for the webhook and the API alike.
 * The cluster is asked only if one of `objects` names a RuntimeClass.
 */
export async function optionsFromSettings(
  settings: Settings,
  objects: readonly unknown[],
  warn: Warn = console.warn,
): Promise<Pick<ValidateOptions, "ignoreUpgrading" | "runtimeClasses">> {
  const { TRIMTAB_KUBECONFIG: kubeconfig, TRIMTAB_RUNTIME_CLASSES: listed } = settings;
  const wanted = objects.flatMap(runtimeClassesNamedBy);
  const inCluster =
    kubeconfig && wanted.length > 0
      ? await (await import("./runtime-classes.ts")).runtimeClassesIn(kubeconfig, wanted, warn)
      : undefined;
  return {
    ignoreUpgrading: isOn(settings.TRIMTAB_IGNORE_UPGRADING),
    runtimeClasses: inCluster ?? (listed === undefined ? undefined : listSetting(listed)),
  };
}

function runtimeClassesNamedBy(object: unknown): string[] {
  return ["coordinator", "shuffleServer"].flatMap((part) => textAt(object, "spec", part, "runtimeClassName") || []);
}
