/** One finding of the doctor. A `note` is something unusual that may be intended. */
export type Check = { name: string; status: "ok" | "note" | "failed"; message: string; mend?: string };

export type Diagnosis = { healthy: boolean; checks: Check[] };

export type Finding = Omit<Check, "name">;

export function fine(message: string): Finding {
  return { status: "ok", message };
}

export function remark(message: string, mend?: string): Finding {
  return { status: "note", message, mend };
}

export function fault(message: string, mend: string): Finding {
  return { status: "failed", message, mend };
}

export function diagnosisOf(checks: Check[]): Diagnosis {
  return { healthy: checks.every(({ status }) => status !== "failed"), checks };
}
