// What a test runs against: the `troupe` binary in a folder of its own, and a page that is watched for faults.

/** @import { TestContext } from "node:test" */
/** @import { Scripts } from "./model.js" */
import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { startModel } from "./model.js";

const TROUPE = process.env.TROUPE ?? fileURLToPath(new URL("../../target/debug/troupe", import.meta.url));
export const TOKEN = "a-token+for/the-tests=";

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-sync"] });
}

/** A folder, and a way to run `troupe` in it until the test ends. @param {Pick<TestContext, "after">} t */
export function folder(t) {
  const cwd = mkdtempSync(join(tmpdir(), "troupe-browser-"));
  /** @type {(() => Promise<unknown>)[]} */
  const kills = [];
  t.after(async () => {
    await Promise.all(kills.map((kill) => kill()));
    rmSync(cwd, { recursive: true });
  });
  /** @param {string[]} words */
  async function troupe(...words) {
    const env = { PATH: process.env.PATH, TMPDIR: cwd, TOKEN };
    const child = spawn(TROUPE, [...words, "--json", "--quiet"], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
    const exit = once(child, "exit");
    const kill = (/** @type {NodeJS.Signals} */ signal = "SIGKILL") => {
      child.kill(signal);
      return exit;
    };
    kills.push(kill);
    const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    /** @type {{url: string, dashboard: string}} */
    const announced = JSON.parse(line);
    assert.ok(announced.url, line);
    return { ...announced, kill };
  }
  return { cwd, troupe };
}

/**
 * Serves a team with an agent for each script. By default each has `deploy`, which needs approval.
 * @param {Pick<TestContext, "after">} t @param {Scripts} scripts
 * @param {Record<string, string>} more Other keys for an agent, by its name, and other tables under `file`.
 */
export async function serve(t, scripts, more = {}) {
  const model = await startModel(scripts);
  const { cwd, troupe } = folder(t);
  t.after(model.stop);
  const tools = 'tools = ["deploy"]\napprove = ["deploy"]';
  const agents = Object.keys(scripts).map((it) => `[agents.${it}]\ninstructions = "ROLE:${it}"\n${more[it] ?? tools}`);
  const file = `lead = "lead"
    [models.default]
    name = "stand-in"
    base_url = "${model.url}"
    max_output_tokens = 200
    price = { input = 1.0, output = 10.0 }
    [tools.deploy]
    description = "Deploys."
    command = ["cat"]
    parameters = { type = "object" }
    [[access]]
    token_env = "TOKEN"
    tenant = "acme"
    principal = "on-call"
    ${agents.join("\n")}
    ${more.file ?? ""}`;
  writeFileSync(join(cwd, "team.toml"), file);
  let server = await troupe("serve", "team.toml", "--listen", "0");
  const { url } = server;
  return {
    url,
    heard: model.heard,
    link: (team = "t") => `${url}/ui/#token=${TOKEN}&team=${team}`,
    kill: () => server.kill(),
    async restart() {
      server = await troupe("serve", "team.toml", "--listen", new URL(url).port);
    },
    /** @param {string} path @param {object} [body] */
    async call(path, body, method = body ? "POST" : "GET") {
      const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
      const response = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      assert.ok(response.ok, text);
      return text && JSON.parse(text);
    },
  };
}

/**
 * Runs `body` on a page, and fails on any error in it, breach of its policy, or request to another host.
 * @param {import("playwright-core").Browser} browser @param {string} address
 * @param {(page: import("playwright-core").Page) => Promise<unknown>} body
 * @param {RegExp} [expected] The failures to load, which Chromium itself logs, that the test brings about.
 */
export async function visit(browser, address, body, expected) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(90_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(`${error.stack}`));
  // Breaches of the policy are logged as errors.
  page.on("console", (message) => {
    const isExpected = message.text().startsWith("Failed to load resource") && expected?.test(message.text());
    if (message.type() === "error" && !isExpected) faults.push(message.text());
  });
  page.on("request", (request) => new URL(request.url()).host === new URL(address).host || faults.push(request.url()));
  try {
    await page.goto(address);
    await body(page);
  } finally {
    await page.close();
    assert.deepEqual(faults, []);
  }
}
