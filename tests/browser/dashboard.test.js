/** @import { Page } from "playwright-core" */
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { delegate, gate, origin } from "./model.js";
import { folder, launch, serve, TOKEN, visit } from "./stage.js";

const browser = await launch();
after(() => browser.close());

const GO = { prompt: "Go." };
/** @param {Page} page @param {string} member */
const row = (page, member) => page.getByRole("row").filter({ has: page.getByText(member, { exact: true }) });
/** @param {Page} page @param {string} member @param {string} status */
const hasStatus = (page, member, status) => row(page, member).getByText(status, { exact: true }).waitFor();
/** @param {Page} page @param {string} name */
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
/** @param {Page} page */
const steps = (page) => page.getByRole("group", { name: "Steps" });
/** @param {Page} page @param {string} text */
const hasResult = (page, text) => page.locator(".outcome").getByText(text).waitFor();
/** @param {Page} page @param {string} state */
const isConnected = (page, state) => page.locator(".connection").getByText(state).waitFor();

test("a run is watched from its start, through a member's live text and an approval, to its result", async (t) => {
  const [begin, rest] = [gate(), gate()];
  /** @type {import("./model.js").Scripts} */
  const scripts = {
    lead: [delegate("manager"), ["Shipped."]],
    manager: [delegate("worker"), ["Managed."]],
    worker: [[begin, "Checking the build", rest, ["deploy", { target: "prod" }]], ["Deployed."]],
  };
  const server = await serve(t, scripts, {
    manager: 'starts = ["worker"]\nbudget = { turns = 10 }',
  });
  await visit(browser, server.link(""), async (page) => {
    await press(page, "New team…");
    assert.ok(!page.url().includes("token"));
    await page.getByRole("textbox", { name: "Team" }).fill("release");
    await page.getByLabel("Prompt").fill("Ship it.");
    await press(page, "Start");
    await hasStatus(page, "worker-1", "running");
    assert.equal(await row(page, "worker-1").getAttribute("aria-level"), "3");

    const deltas = page.waitForResponse(/deltas/);
    await row(page, "worker-1").click();
    await deltas;
    begin.open();
    await steps(page).getByText("Checking the build").waitFor();
    assert.deepEqual(await page.getByLabel("Parents").getByRole("link").allTextContents(), ["lead", "manager-1"]);
    rest.open();
    await page.getByRole("article").getByText('"target": "prod"').waitFor();
    await page.getByRole("link", { name: /release 1 approval/ }).waitFor();
    await press(page, "Approve");
    await hasResult(page, "Shipped.");
    await steps(page).getByText("Approved by on-call").waitFor();

    await page.getByRole("link", { name: "Close" }).click();
    await row(page, "manager-1").getByText("40% of 10 turns").waitFor();
    assert.deepEqual(await row(page, "manager-1").locator(".own, .total").allTextContents(), ["$0.0040", "$0.0080"]);
    assert.match(`${await row(page, "worker-1").getByRole("img").textContent()}`, /Model .*Tool .*Approval/);
  });
});

test("the page goes on after the server is killed and restarted, with no step missing or repeated", async (t) => {
  const held = gate();
  const server = await serve(t, { lead: [[held, "Back."]] });
  await server.call("teams/t/runs", GO);
  const watch = async (/** @type {Page} */ page) => {
    await steps(page).getByText("stand-in").waitFor();
    await isConnected(page, "Live");
    await server.kill();
    await isConnected(page, "Reconnecting");
    const again = page.waitForRequest(/events/);
    held.open();
    await server.restart();
    assert.match((await again).headers()["last-event-id"], /^1:\d+$/);
    await hasResult(page, "Back.");
    await steps(page).getByText("Finished").waitFor();
    const titles = ["Prompt from operator", "stand-in", "The team was recovered from its log", "stand-in", "Finished"];
    assert.deepEqual(await steps(page).locator("b").allTextContents(), titles);
  };
  await visit(browser, `${server.link()}&member=lead`, watch, /net::ERR_/);
});

test("markup is shown as text, and hidden characters and long numbers in an approval as they are", async (t) => {
  const markup = '<img src="/x" onerror="document.title=1"><script>document.title=1</script>';
  const call = { note: markup, file: "report\u202Efdp.exe\u200B", id: "BIG12345678901234567891" };
  const server = await serve(t, { lead: [[markup, ["deploy", call]], [markup]] });
  await server.call("teams/t/runs", { prompt: markup });
  await visit(browser, server.link(""), async (page) => {
    const shown = `${await page.getByRole("article").getByLabel("Arguments").textContent()}`;
    for (const part of [JSON.stringify(markup), "report\\u{202E}fdp.exe\\u{200B}", "12345678901234567891"]) {
      assert.ok(shown.includes(part), shown);
    }
    await page.getByRole("link", { name: "t: lead" }).click();
    await press(page, "Deny…");
    await page.getByLabel("Reason").fill(markup);
    await press(page, "Deny");
    await hasResult(page, markup);
    await steps(page).getByText("Finished").waitFor();
    assert.equal(await steps(page).getByText(markup, { exact: true }).count(), 4);
    assert.equal(await page.locator("main img, main script").count(), 0);
    assert.match(server.heard.lead, /denied.*onerror/);
  });
});

test("signing in, moving through the tree, sending and cancelling take only the keyboard", async (t) => {
  const server = await serve(t, { lead: [delegate("busy", "quick"), ["Done."]], busy: [[gate()]], quick: [["Hi."]] });
  await server.call("teams/t/runs", GO);
  const operate = async (/** @type {Page} */ page) => {
    const keys = async (/** @type {string[]} */ ...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const tabTo = async (/** @type {import("playwright-core").Locator} */ goal) => {
      for (let tabs = 0; !(await goal.evaluate((it) => it === document.activeElement)); tabs++) {
        assert.ok(tabs < 20, `Tab does not reach ${goal}`);
        await keys("Tab");
      }
    };
    for (const token of ["not-the-right-token", TOKEN]) {
      await page.locator("input:focus").waitFor();
      await page.keyboard.type(`${token}\n`);
      if (token !== TOKEN) await page.getByText("does not know that token").waitFor();
    }
    await tabTo(page.getByRole("link", { name: "t running" }));
    await keys("Enter");
    await hasStatus(page, "quick-1", "idle");
    await tabTo(page.getByRole("treegrid"));
    await keys("ArrowLeft");
    await row(page, "quick-1").waitFor({ state: "detached" });
    await keys("ArrowRight", "End", "Enter");
    await tabTo(page.getByRole("button", { name: "Send…" }));
    await keys("Enter");
    await page.keyboard.type("One more thing");
    await keys("Control+Enter");
    await steps(page).getByText("One more thing").waitFor();
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await keys("Escape");
    await page.locator(".grid:focus").waitFor();
    await keys("ArrowUp", "Enter");
    await tabTo(page.getByRole("button", { name: "Cancel…" }));
    await keys("Enter", "Tab", "Enter");
    await hasStatus(page, "busy-1", "cancelled");
    await hasResult(page, "Done.");
    assert.equal(await page.getByRole("button", { name: "Kill actor" }).count(), 0);
  };
  await visit(browser, `${server.url}/`, operate, /401/);
});

test("a member's log of several pages is shown to its end, under one top heading at any width", async (t) => {
  const server = await serve(t, { lead: [["First."], ["Second."]] });
  for (const _ of [1, 2]) {
    await server.call("teams/t/runs", { ...GO, data: "x".repeat(1 << 20) });
    await server.call("teams/t/outcome");
  }
  await visit(browser, `${server.link()}&member=lead`, async (page) => {
    for (const text of ["First.", "Second."]) await steps(page).getByText(text).first().waitFor();
    for (const width of [1440, 400]) {
      await page.setViewportSize({ width, height: 800 });
      assert.deepEqual(await page.getByRole("heading", { level: 1 }).allTextContents(), ["t"]);
    }
  });
});

test("a run that has spent its budget is resumed with more, and then cancelled", async (t) => {
  const server = await serve(t, { lead: [delegate("busy")], busy: [[gate()]] });
  await server.call("teams/t/runs", { ...GO, budget: { usd: 0.000001 } });
  await visit(browser, server.link(), async (page) => {
    await press(page, "Resume…");
    await page.getByLabel("Dollars").fill("2");
    await press(page, "Resume");
    await hasStatus(page, "busy-1", "running");
    await page.getByText("of $2.00").waitFor();
    await press(page, "Cancel run…");
    await press(page, "Cancel run");
    await page.locator(".top").getByText("cancelled").waitFor();
  });
});

test("a write whose answer is lost or refused for now is sent again, and takes effect once", async (t) => {
  const server = await serve(t, { lead: [["One."], ["Two."], ["Three."]] });
  await server.call("teams/t/runs", GO);
  const run = async (/** @type {Page} */ page) => {
    await hasResult(page, "One.");
    let tries = 0;
    await page.route("**/runs", async (route) => {
      if (++tries === 1) return route.fulfill({ status: 429, headers: { "Retry-After": "1" }, json: {} });
      const response = await route.fetch();
      return tries === 2 ? route.abort() : route.fulfill({ response });
    });
    await press(page, "Run again…");
    await page.getByLabel("Prompt").fill("Again.");
    await press(page, "Start");
    await page.getByText("The team has the prompt").waitFor();
    assert.deepEqual([tries, (await server.call("teams/t/outcome")).output], [3, "Two."]);
  };
  await visit(browser, server.link(), run, /429|ERR_FAILED/);
});

test("a team that is replaced is shown afresh, and one that closes is no longer followed", async (t) => {
  const server = await serve(t, { lead: [["Done."]] });
  await server.call("teams/t/runs", { prompt: "Old." });
  const watch = async (/** @type {Page} */ page) => {
    await hasResult(page, "Done.");
    await steps(page).getByText("Old.").waitFor();
    await server.call("teams/t", undefined, "DELETE");
    await server.call("teams/t/runs", { prompt: "New." });
    await steps(page).getByText("New.").waitFor();
    assert.equal(await steps(page).getByText("Old.").count(), 0);
    await server.call("teams/t/close", {});
    await isConnected(page, "Ended");
  };
  await visit(browser, `${server.link()}&member=lead`, watch, /404/);
});

test("under a prefix, behind an application that names the caller, the page needs no token", async (t) => {
  const server = await serve(t, { lead: [["Done."]] });
  await server.call("teams/t/runs", GO);
  const application = createServer(({ url = "", headers }, response) => {
    if (!url.startsWith("/agents/")) return response.writeHead(404).end();
    const signed = { headers: { ...headers, authorization: `Bearer ${TOKEN}` } };
    const passed = request(server.url + url.slice("/agents".length), signed, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    passed.on("error", () => response.destroy()).end();
  });
  await once(application.listen(0, "127.0.0.1"), "listening");
  t.after(() => application.close().closeAllConnections());
  await visit(browser, `${origin(application)}/agents/ui/#team=t`, async (page) => {
    await hasResult(page, "Done.");
    await isConnected(page, "Live");
    assert.equal(await page.getByRole("button", { name: "Sign out" }).count(), 0);
  });
});

test("a hidden tab gives up its stream, and catches up when it is seen again", async (t) => {
  const held = gate();
  const server = await serve(t, { lead: [[held, "Done."]] });
  await server.call("teams/t/runs", GO);
  await visit(browser, server.link(), async (page) => {
    /** @param {boolean} value */
    const hide = (value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    };
    await isConnected(page, "Live");
    const dropped = page.waitForEvent("requestfailed", (request) => request.url().includes("/events"));
    await page.evaluate(hide, true);
    await dropped;
    held.open();
    await server.call("teams/t/outcome");
    await page.evaluate(hide, false);
    await hasResult(page, "Done.");
  });
});

test("teams come a page at a time, and a large tree has only its rows in sight in the document", async (t) => {
  const starts = Array(200).fill(["start", { agent: "worker", task: "Work." }]);
  const file = "[limits]\nmax_instances = 201\n[budget]\nturns = 1000";
  const scripts = { lead: [["Ready."], starts, ["Done."]], worker: [["Worked."]] };
  const server = await serve(t, scripts, { file });
  await Promise.all(Array.from({ length: 51 }, (_, team) => server.call(`teams/t${100 + team}/runs`, GO)));
  await server.call("teams/t150/runs", GO);
  await visit(browser, server.link(""), async (page) => {
    await page.getByRole("link", { name: "t149" }).waitFor();
    await press(page, "Next");
    await page.getByRole("link", { name: "t150" }).click();
    await hasResult(page, "Done.");
    await page.getByRole("treegrid").press("End");
    await hasStatus(page, "worker-200", "idle");
    assert.ok((await page.getByRole("row").count()) < 40);
    await page.getByRole("searchbox").fill("worker-77");
    await row(page, "worker-200").waitFor({ state: "detached" });
    assert.deepEqual(await page.locator(".row .name").allTextContents(), ["lead", "worker-77"]);
  });
});

test("in the demo a killed member comes back, the count is right, and the team runs again", async (t) => {
  const { cwd, troupe } = folder(t);
  mkdirSync(join(cwd, "project/a/b"), { recursive: true });
  writeFileSync(join(cwd, "project/a/b/one"), "TODO\nFIXME\n");
  const demo = await troupe("demo", "project", "--dashboard");
  await visit(browser, demo.dashboard, async (page) => {
    await row(page, "surveyor-1").click();
    await press(page, "Kill actor");
    await steps(page).getByText("Its actor died").waitFor();
    await hasResult(page, "2 lines say TODO or FIXME.");
    assert.equal(await row(page, "surveyor-1").locator(".restarts").textContent(), "1");
    assert.match(`${await row(page, "surveyor-1").getByRole("img").textContent()}`, /1 restart/);

    rmSync(join(cwd, "project/a"), { recursive: true });
    writeFileSync(join(cwd, "project/two"), "TODO\n".repeat(3));
    await press(page, "Run again…");
    await press(page, "Start");
    await hasResult(page, "3 lines say TODO or FIXME.");
    assert.deepEqual(await page.locator(".row .name").allTextContents(), ["lead"]);
  });
  assert.deepEqual(await demo.kill("SIGINT"), [130, null]);
});
