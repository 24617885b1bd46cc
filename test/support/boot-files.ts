// A node's boot files, with every path moved into a scratch folder. Only single functions of the boot script run, and
// each program that would change this machine or reach the network is a stand-in that prints how it was called.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parse } from "yaml";
import { answerIn } from "../../shared/kinds/node-boot/run-command.ts";
import { tool } from "./tools.ts";

const standIns = `apt-get apt-mark blkid cloud-init containerd curl dpkg ip iptables kubeadm kubectl mkfs.ext4 modprobe
  mount netplan swapoff sysctl systemctl`.split(/\s+/);

/** `real` names the programs that are not replaced. */
export function bootFiles(root: string, cloudInit: string, real: string[] = []) {
  const moved = (text: string) =>
    text.replaceAll(/(?<![\w/])\/(etc\/|var\/lib\/|var\/log\/|opt\/|run\/|dev\/console|dev\/disk\/)/g, `${root}/$1`);
  const read = (path: string) => readFileSync(root + path, "utf8");
  const has = (path: string) => existsSync(root + path);

  function write(path: string, content: string) {
    mkdirSync(dirname(root + path), { recursive: true });
    writeFileSync(root + path, content, { mode: 0o700 });
  }

  for (const folder of ["var/lib/trimtab", "var/log", "run", "dev", "etc/cloud/cloud.cfg.d", "etc/kubernetes"])
    mkdirSync(`${root}/${folder}`, { recursive: true });
  for (const { path, content } of parse(cloudInit).write_files) write(path, moved(content));
  for (const name of standIns) if (!real.includes(name)) write(`/bin/${name}`, `#!/bin/sh\necho "${name} $*"\n`);
  write("/bin/sync", "#!/bin/sh\n");
  const functions = read("/opt/trimtab/boot").replace(/\nmain\n$/, "\n");
  if (/^main$/m.test(functions)) throw new Error("the boot script would run in full");

  function shell(program: string, script: string, input = "") {
    const env = { PATH: `${root}/bin:${dirname(tool("kubeadm"))}:/usr/bin:/bin`, HOME: root };
    const { status, stdout, stderr } = spawnSync(program, ["-c", script], { env, input, encoding: "utf8" });
    if (status !== 0) throw new Error(`ended with ${status}: ${stdout}${stderr}`);
    return stdout;
  }

  return {
    root,
    read,
    has,
    write,
    /** Runs bash that may call the boot's functions. `sleep` only moves the clock. */
    call: (words: string, input = "") =>
      shell("bash", `${functions}sleep() { SECONDS=$((SECONDS + \${1%.*})); }\n${moved(words)}`, input),
    answer: (script: string) => answerIn({ value: [{ message: shell("sh", `sleep() { :; }\n${moved(script)}`) }] }),
  };
}
