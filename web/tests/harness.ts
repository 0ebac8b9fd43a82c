// Starts real weir processes, and fails any test whose pages throw, break the security policy or reach for the network.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test as base, expect } from "@playwright/test";

export { expect };
export const repository = join(import.meta.dirname, "..", "..");
export const binary = join(repository, ".cache", "web", "weir");

export interface Weir {
  /** Such as http://127.0.0.1:41234 */
  url: string;
  /** HOST:PORT of the Kafka listener, if there is one. */
  kafka: string;
  /** Runs one of Kafka's tools against this broker, and returns what it prints. */
  tool(args: string[], input?: string): string;
  stop(): Promise<void>;
}

/** Runs a command of weir's to its end. */
export function run(args: string[], input = ""): string {
  return execFileSync(binary, args, { input, encoding: "utf8", timeout: 90_000, maxBuffer: 64 << 20, stdio: "pipe" });
}

/** Starts a command that serves HTTP, on a free port, and waits for its ready line. */
export async function start(args: string[]): Promise<Weir> {
  const child = spawn(binary, [...args, "--http", "127.0.0.1:0"], { stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  for await (const line of createInterface({ input: child.stdout })) {
    const http = /http(?:=|:\/\/)([\d.:]+)/.exec(line)?.[1];
    if (!http) continue;
    const kafka = /kafka=(\S+)/.exec(line)?.[1] ?? "";
    return {
      url: `http://${http}`,
      kafka,
      tool: (toolArgs, input) => run([...toolArgs, "--bootstrap-server", kafka], input),
      stop: async () => {
        child.kill();
        await exited;
      },
    };
  }
  throw new Error(`weir ${args.join(" ")} ended before it was ready:\n${log}`);
}

interface Fixtures {
  /** Starts a broker in memory, with more flags of `weir serve`. It stops with the test. */
  serve: (...flags: string[]) => Promise<Weir>;
}

export const test = base.extend<Fixtures>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  serve: async ({}, use) => {
    const started: Weir[] = [];
    await use(async (...flags) => {
      const weir = await start(["serve", "--memory", "--listen", "127.0.0.1:0", ...flags]);
      started.push(weir);
      return weir;
    });
    await Promise.all(started.map((weir) => weir.stop()));
  },
  context: async ({ context }, use) => {
    const faults: string[] = [];
    context.on("weberror", (error) => faults.push(String(error.error().stack)));
    context.on("dialog", (dialog) => {
      faults.push(`a dialog opened: ${dialog.message()}`);
      void dialog.dismiss();
    });
    context.on("console", (message) => {
      if (/Content Security Policy/i.test(message.text()) && !/frame-ancestors/.test(message.text())) faults.push(message.text());
    });
    context.on("request", (request) => {
      if (!/^(http:\/\/(127\.0\.0\.1|localhost)[:/]|file:|data:|blob:)/.test(request.url())) faults.push(`a request to ${request.url()}`);
    });
    await use(context);
    expect(faults).toEqual([]);
  },
});
