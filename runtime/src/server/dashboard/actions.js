// The operator's calls, each with the form that it needs.

/** @import { Approval } from "./types.js" */
import { path, write } from "./api.js";
import { ask, field, report } from "./dialog.js";
import { h } from "./dom.js";
import { go } from "./route.js";

/** @param {string} label @param {string} name */
const text = (label, name, value = "", required = true) =>
  field(label, h("textarea", { name, required, rows: 4 }, value));

/** @param {string[]} leads */
export function newTeam(leads) {
  const name = h("input", { name: "team", required: true, maxlength: 64, autocomplete: "off", spellcheck: "false" });
  const choice = h("select", { name: "lead" }, ...leads.map((lead) => h("option", {}, lead)));
  const fields = [field("Team", name), leads.length > 1 && field("Lead", choice), text("Prompt", "prompt")];
  const note = "A new name makes a team. A name that exists continues that team.";
  ask({ title: "Start a run", note, fields, verb: "Start", done: "The run has started" }, async ({ team, ...run }) => {
    await write(path`teams/${team}/runs`, run);
    go({ team });
  });
}

/** @param {string} team @param {string} last The prompt before. */
export function run(team, last) {
  const note = "The team goes on with its conversations. A prompt waits behind an unfinished run.";
  const fields = [text("Prompt", "prompt", last)];
  ask({ title: `Run ${team} again`, note, fields, verb: "Start", done: "The team has the prompt" }, (run) =>
    write(path`teams/${team}/runs`, run),
  );
}

/** @param {string} team */
export function resume(team) {
  /** @param {string} label @param {string} name */
  const limit = (label, name, step = "1") => field(label, h("input", { name, type: "number", min: 0, step }));
  const fields = [
    h("div", "columns", limit("Dollars", "usd", "any"), limit("Tokens", "tokens"), limit("Turns", "turns")),
  ];
  const note = "A limit that you give is for the whole run, with what it has spent. Leave it empty to keep it.";
  ask({ title: `Resume ${team}`, note, fields, verb: "Resume", done: "The run goes on" }, (limits) => {
    const given = Object.entries(limits).flatMap(([name, value]) => (value ? [[name, Number(value)]] : []));
    return write(path`teams/${team}/resume`, { budget: Object.fromEntries(given) });
  });
}

/** @param {string} team */
export function cancelRun(team) {
  const note = "Calls in flight are dropped. A cancelled run can't be resumed.";
  ask(
    { title: `Cancel the run of ${team}?`, note, verb: "Cancel run", done: "The run is cancelled", danger: true },
    () => write(path`teams/${team}/cancel`),
  );
}

/** @param {string} team @param {string} member */
export function send(team, member) {
  const note = "It reads this in its next turn. If it is idle, it wakes.";
  const fields = [text("Message", "text")];
  ask({ title: `Send to ${member}`, note, fields, verb: "Send", done: `Sent to ${member}` }, (message) =>
    write(path`teams/${team}/members/${member}/messages`, message),
  );
}

/** @param {string} team @param {string} member */
export function cancel(team, member) {
  const note = "It ends for good, with all the members under it. Its parent is told.";
  ask({ title: `Cancel ${member}?`, note, verb: "Cancel member", done: `${member} is cancelled`, danger: true }, () =>
    write(path`teams/${team}/members/${member}/cancel`),
  );
}

/** @param {string} team @param {string} member */
export const kill = (team, member) =>
  report(write(path`teams/${team}/members/${member}/kill`), `Killed the actor of ${member}`);

/** @param {string} team @param {Approval} approval */
export const approve = (team, { id, tool }) =>
  report(write(path`teams/${team}/approvals/${id}`, { decision: "approve" }), `Approved ${tool}`);

/** @param {string} team @param {Approval} approval */
export function deny(team, { id, tool, member }) {
  const note = `The call does not run, and ${member} is told why.`;
  const fields = [text("Reason (optional)", "reason", "", false)];
  ask({ title: `Deny ${tool}?`, note, fields, verb: "Deny", done: `Denied ${tool}`, danger: true }, ({ reason }) =>
    write(path`teams/${team}/approvals/${id}`, { decision: "deny", reason: reason || null }),
  );
}
