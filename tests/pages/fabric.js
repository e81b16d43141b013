// The real programs on a private ibsim, driven through fabric.sh.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

export function startShell() {
  const child = spawn("tests/pages/fabric.sh", { stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

  return {
    /**
     * Returns what the last of them printed.
     * @param {string[]} commands
     */
    async run(...commands) {
      let output = "";
      for (const command of commands) {
        child.stdin.write(`${command}\n`);
        output = "";
        for (let line = await lines.next(); line.value !== "."; line = await lines.next()) {
          if (line.done) throw new Error(`the fabric's shell ended at: ${command}`);
          output += `${line.value}\n`;
        }
      }
      return output.trim();
    },
    async end() {
      child.stdin.end();
      await closed;
    },
  };
}
