import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fenced } from "../../../shared/kinds/node-boot/fence.ts";
import { commandScript } from "../../../shared/kinds/node-boot/run-command.ts";

test("a real shell runs a command again, but not after one that was planned later", () => {
  const folder = mkdtempSync(join(tmpdir(), "trimtab-fence-"));
  function runs(plannedAt: number) {
    const input = fenced(commandScript("test", 'answer "done"\n'), plannedAt, `${folder}/fence`);
    return execFileSync("sh", { input, encoding: "utf8" }) === "trimtab: done\n";
  }
  const ran = [2, 2, 1, 3, 2].map((ms) => runs(Date.UTC(2030, 0, 1) + ms));
  rmSync(folder, { recursive: true });
  expect(ran).toEqual([true, true, false, true, false]);
});
