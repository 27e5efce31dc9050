// One team's page. What it says of the team is the server's view, read again whenever the feed moves.

/** @import { Item, Me, Team } from "./types.js" */
/** @import { Problem } from "./api.js" */
/** @import { Connection } from "./stream.js" */
import { path, read, refreshed } from "./api.js";
import { approvalCard } from "./approval.js";
import { h, render } from "./dom.js";
import { counted, sentence } from "./format.js";
import { memberPanel } from "./member.js";
import { every } from "./pace.js";
import { go, route } from "./route.js";
import { follow } from "./stream.js";
import { figures, heading, outcome } from "./summary.js";
import { Timeline } from "./timeline.js";
import { tree } from "./tree.js";

/** How far back the feed is read for the timeline. */
const HISTORY_ITEMS = 50_000;
const APPROVALS_SHOWN = 20;
const TICK_MS = 200;

/** @param {Me} me @param {string} name @param {AbortSignal} signal @param {() => void} reopen Begins afresh. */
export function teamPage(me, name, signal, reopen) {
  const timeline = new Timeline();
  const members = tree(timeline, (member) => go({ team: name, member }));
  const top = h("div", "top");
  const notices = h("section", { class: "cards notices", "aria-label": "Approvals and outcome" });
  const news = h("p", { class: "unseen", role: "status" });
  const page = h("div", "team", h("div", "page", top, notices, members.element, news));
  /** @type {Team | undefined} */
  let team;
  /** @type {Connection} */
  let connection = "connecting";
  /** @type {ReturnType<typeof memberPanel> | undefined} */
  let panel;
  let [prompt, fault] = ["", ""];

  function drawTop() {
    const failure = fault && h("p", { class: "fault", role: "alert" }, sentence(fault));
    const title = heading(name, team, connection, () => prompt);
    render(top, title, failure, team && figures(team));
    members.element.hidden = !team;
  }

  /** @param {Team} view */
  function show(view) {
    if (team && team.status !== view.status) dispatchEvent(new Event("statuschange"));
    [team, fault] = [view, ""];
    const { pending, status } = view;
    const more = pending.length - APPROVALS_SHOWN;
    const cards = pending.slice(0, APPROVALS_SHOWN).map((approval) => approvalCard(name, approval));
    const hadFocus = notices.contains(document.activeElement);
    drawTop();
    render(notices, outcome(view), ...cards, more > 0 && h("p", "muted", `And ${counted(more, "more approval")}`));
    render(news, `The run is ${status}. ${pending.length ? `${counted(pending.length, "approval")} to decide.` : ""}`);
    members.show(view);
    panel?.show(view);
    if (hadFocus && !notices.contains(document.activeElement)) members.focus();
  }

  /** The state of the connection already tells of a fault that may pass. @param {Problem} problem */
  function fail(problem) {
    fault = team && problem.mayPass ? "" : problem.message;
    drawTop();
  }

  const refresh = refreshed(() => read(path`teams/${name}`, signal), signal, show, fail);

  /** @param {Item} item */
  function take(item) {
    if (item.type === "epoch_restarted") return reopen();
    if (item.type === "mail_queued" && item.kind === "prompt") prompt = item.text;
    timeline.take(item);
    panel?.take(item);
    refresh();
  }

  follow(path`teams/${name}/events?tail=${HISTORY_ITEMS}`, signal, take, (state, problem) => {
    // The cursor is past the feed's end, as it is when the server has gone back to a backup.
    if (problem?.status === 400 && team) return reopen();
    connection = problem?.status === 404 ? "ended" : state;
    if (state === "live") refresh();
    drawTop();
  });

  function openMember() {
    const { team: named, member } = route();
    if (named !== name) return;
    panel?.close();
    panel = member ? memberPanel(me, name, member, signal) : undefined;
    members.select(member);
    if (!panel) return team && members.focus();
    page.append(panel.element);
    if (team) panel.show(team);
    panel.element.focus();
  }

  addEventListener("hashchange", openMember, { signal });
  every(TICK_MS, signal, () => connection === "live" && timeline.isMoving() && members.draw());
  drawTop();
  openMember();
  return page;
}
