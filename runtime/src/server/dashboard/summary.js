// The top of a team's page: how its run stands, what it has spent, and how it ended.

/** @import { Team } from "./types.js" */
/** @import { Connection } from "./stream.js" */
import { cancelRun, resume, run } from "./actions.js";
import { button, h } from "./dom.js";
import { badge, block, count, counted, dollars, json, meter, roundDollars, sentence, tokens, words } from "./format.js";

/** @param {string} name @param {Team | undefined} team @param {Connection} connection @param {() => string} prompt */
export function heading(name, team, connection, prompt) {
  const status = team?.closed ? "closed" : team?.status;
  const isStopped = status === "failed" || status === "budget_exhausted";
  const isOver = status === "completed" || status === "cancelled";
  const actions = [
    !isOver && button("Cancel run…", () => cancelRun(name)),
    button("Run again…", () => run(name, prompt()), isOver ? "primary" : undefined),
    isStopped && button("Resume…", () => resume(name), "primary"),
  ];
  return h(
    "header",
    {},
    h("h1", {}, name),
    status && badge(status),
    h("span", { class: "connection", role: "status", "data-status": connection }, h("i", "dot"), sentence(connection)),
    team && !team.closed && h("div", "actions", ...actions),
  );
}

/** @param {Team} team */
export function figures({ run, queued, run_usage: used, usage, budget, members }) {
  /** @param {string} label @param {number} spent @param {number | null} limit @param {number} ever */
  function spending(label, spent, limit, ever, show = count, showLimit = count) {
    const notes = [limit && `of ${showLimit(limit)}`, ever > spent && `${show(ever)} in all runs`];
    const note = notes.filter(Boolean).join(" · ");
    return figure(label, show(spent), note, limit ? meter(spent, limit, `${label} spent`) : null);
  }
  const running = members.filter(({ status }) => status === "running").length;
  const restarts = members.reduce((sum, member) => sum + member.restarts, 0);
  return h(
    "dl",
    { class: "figures", "aria-label": `Run ${run}` },
    figure("Running", count(running), `of ${counted(members.length, "member")}`),
    figure("Restarts", count(restarts), ""),
    queued > 0 && figure("Queued prompts", count(queued), ""),
    spending("Turns", used.turns, budget.turns, usage.turns),
    spending("Tokens", tokens(used), budget.tokens, tokens(usage)),
    Boolean(usage.usd || budget.usd) && spending("Cost", used.usd, budget.usd, usage.usd, dollars, roundDollars),
  );
}

/** @param {string} label @param {string} value @param {string} note @param {Node | null} [gauge] */
const figure = (label, value, note, gauge) =>
  h("div", {}, h("dt", {}, label), h("dd", {}, h("b", {}, value), " ", h("small", {}, note), gauge));

/** @param {Team} team */
export function outcome({ run, output, error }) {
  if (!error && output === null) return null;
  const title = error ? sentence(words(error.code)) : `Result of run ${run}`;
  const text = error?.message ?? (typeof output === "string" ? output : json(output));
  return h("article", error ? "outcome bad" : "outcome", h("h2", {}, title), block(title, text));
}
