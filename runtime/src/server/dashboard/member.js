// The panel of one member: where it is in the tree, what can be done to it, and its steps as they happen.

/** @import { Delta, Item, Me, Member, Team } from "./types.js" */
import { cancel, kill, send } from "./actions.js";
import { path, read, refreshed } from "./api.js";
import { button, h, render } from "./dom.js";
import { badge, cost, count, sentence, tightest } from "./format.js";
import { go, link } from "./route.js";
import { Steps } from "./steps.js";
import { follow } from "./stream.js";
import { hasWork } from "./tree.js";

/** How much of the member's log is read when it opens. */
const LOG_ITEMS = 1000;

/** @param {Me} me @param {string} team @param {string} name @param {AbortSignal} outer */
export function memberPanel(me, team, name, outer) {
  const own = new AbortController();
  const signal = AbortSignal.any([outer, own.signal]);
  const [top, fault, steps] = [h("header"), h("p", "fault"), new Steps()];
  const element = h(
    "aside",
    { class: "member", tabindex: -1, "aria-label": `Member ${name}` },
    h("h1", {}, team),
    top,
    fault,
    steps.element,
  );
  element.onkeydown = ({ key }) => {
    if (key === "Escape") go({ team });
  };

  /** What the feed brings while the log is on its way. @type {Item[] | null} */
  let early = [];
  /** @param {{items: Item[]}} log */
  function begin({ items }) {
    render(fault);
    for (const item of [...items, ...(early ?? [])]) steps.take(item, false);
    if (items.length >= LOG_ITEMS) steps.markCut();
    early = null;
  }
  /** Large items can take several pages. */
  async function readLog() {
    const log = path`teams/${team}/members/${name}/log`;
    let page = await read(`${log}?tail=${LOG_ITEMS}`, signal);
    const { items } = page;
    while (!page.at_end) {
      page = await read(`${log}?after=${page.cursor}`, signal);
      items.push(...page.items);
    }
    return { items };
  }
  const load = refreshed(readLog, signal, begin, ({ message }) => render(fault, sentence(message)));

  /** @param {Delta} delta */
  function write(delta) {
    if (delta.type === "lagged") steps.skip();
    else if (delta.member === name) steps.write(delta.attempt, delta.text);
  }
  follow(path`teams/${team}/deltas`, signal, write, () => steps.skip());

  /** @param {Member} member @param {Team} view */
  function details(member, { closed, usage }) {
    const isAlive = !closed && (hasWork(member) || member.status === "idle");
    const actions = isAlive && [
      button("Send…", () => send(team, name)),
      member.parent && button("Cancel…", () => cancel(team, name)),
      me.can_kill && hasWork(member) && button("Kill actor", () => kill(team, name), "danger"),
    ];
    const facts = Object.entries({
      Turns: count(member.usage.turns),
      Own: cost(member.usage, usage.usd > 0),
      Subtree: cost(member.total, usage.usd > 0),
      Mail: count(member.mailbox),
      Restarts: count(member.restarts),
    });
    return [
      h("div", "title", h("h2", {}, name), badge(member.status), h("small", {}, member.label)),
      h("dl", {}, ...facts.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value)))),
      tightest(member.total, member.budget),
      member.error && h("p", "fault", member.error.message),
      h("div", "actions", ...(actions || [])),
    ];
  }

  return {
    element,
    /** @param {Team} view */
    show(view) {
      const members = new Map(view.members.map((member) => [member.name, member]));
      const member = members.get(name);
      const crumbs = [h("li", { "aria-current": "page" }, name)];
      for (let above = member?.parent; above; above = members.get(above)?.parent) {
        crumbs.unshift(h("li", {}, h("a", { href: link({ team, member: above }) }, above)));
      }
      const trail = h("nav", { "aria-label": "Parents" }, h("ol", {}, ...crumbs));
      const shut = h("a", { class: "shut", href: link({ team }), "aria-label": "Close", title: "Close (Esc)" }, "×");
      const hadFocus = top.contains(document.activeElement);
      render(top, h("div", "trail", trail, shut), ...(member ? details(member, view) : []));
      if (hadFocus && !top.contains(document.activeElement)) element.focus();
    },
    /** @param {Item} item */
    take(item) {
      if (item.member !== name) return;
      if (!early) return steps.take(item, true);
      early = [...early.slice(-LOG_ITEMS), item];
      // A link can name a member before it has started.
      if (fault.textContent) load();
    },
    close() {
      own.abort();
      element.remove();
    },
  };
}
