import { execFileSync } from "node:child_process";
import { devNull } from "node:os";
import { header, readByKubectl } from "../support/kubectl-yaml.ts";
import { tool } from "../support/tools.ts";

const printLocally = ["patch", "--local", "--filename=-", "--type=merge", "--patch={}", "--output=json"];

test.each(readByKubectl)("kubectl reads %j as the table says", (text, a) => {
  const options = { input: `${header}${text}\n`, encoding: "utf8", env: { KUBECONFIG: devNull } };
  expect(JSON.parse(execFileSync(tool("kubectl"), printLocally, options)).a).toEqual(a);
});
