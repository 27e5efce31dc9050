// The supervision tree, with each member's lane of the timeline. Only the rows in sight are in the document.

/** @import { Member, Team } from "./types.js" */
/** @import { Row } from "./rows.js" */
/** @import { Timeline } from "./timeline.js" */
import { h, render } from "./dom.js";
import { badge, cost, tightest } from "./format.js";
import { framed } from "./pace.js";
import { rowsOf } from "./rows.js";
import { legend } from "./timeline.js";

/** As in tree.css. */
const ROW_PX = 34;
const SPARE_ROWS = 4;
const COLUMNS = {
  who: "Member",
  state: "Status",
  mail: "Mail",
  restarts: "Restarts",
  own: "Own",
  total: "Subtree",
  limit: "Budget",
};

/** @param {Member} member */
export const hasWork = ({ status }) => ["queued", "running", "waiting", "parked"].includes(status);

/** @param {Timeline} timeline @param {(member: string) => void} open */
export function tree(timeline, open) {
  const search = h("input", { type: "search", placeholder: "Find a member", "aria-label": "Find a member" });
  /** @type {Record<string, (member: Member) => boolean>} */
  const scopes = {
    "This run": (member) => hasWork(member) || !timeline.lacks(member.name),
    "At work": hasWork,
    "All runs": () => true,
  };
  const scope = h("select", { "aria-label": "Show" }, ...Object.keys(scopes).map((name) => h("option", {}, name)));
  const head = h("div", { class: "row head", role: "row", "aria-rowindex": 1 });
  const body = h("div", { role: "rowgroup" });
  const grid = h("div", { class: "grid", role: "treegrid", tabindex: 0, "aria-label": "Members" }, head, body);
  const none = h("p", "none muted");
  /** @type {Set<string>} */
  const folded = new Set();
  /** @type {Team | undefined} */
  let team;
  /** @type {Row[]} */
  let rows = [];
  /** The member that is open, and the one that the keyboard is on. @type {(string | undefined)[]} */
  let [selected, active] = [];
  /** @param {string | null | undefined} name */
  const placeOf = (name) => rows.findIndex(({ member }) => member.name === name);
  const activePlace = () => Math.max(0, placeOf(active));

  function arrange() {
    const sought = search.value.trim().toLowerCase();
    const isInScope = scopes[scope.value];
    /** @param {Member} member */
    const isFound = ({ name, label, status }) => `${name} ${label ?? ""} ${status}`.toLowerCase().includes(sought);
    rows = rowsOf(team?.members ?? [], (member) => isInScope(member) && isFound(member), sought ? new Set() : folded);
    body.style.height = `${rows.length * ROW_PX}px`;
    grid.ariaRowCount = `${rows.length + 1}`;
    render(none, !rows.length && "No member matches.");
    draw();
  }

  /** The timeline as the rows in the document show it. Scrolling keeps it, and so keeps them. */
  let picture = timeline.picture();
  let isStale = true;

  function draw() {
    isStale = true;
    fill();
  }

  const fill = framed(() => {
    const first = Math.max(0, Math.floor(grid.scrollTop / ROW_PX) - SPARE_ROWS);
    const length = Math.ceil(grid.clientHeight / ROW_PX) + 2 * SPARE_ROWS;
    const current = activePlace();
    // The keyboard's row stays when it is out of sight, since the grid names it as its focus.
    const places = [...new Set([current, ...Array.from({ length }, (_, row) => first + row)])];
    const shown = places.filter((place) => place < rows.length).sort((a, b) => a - b);
    if (isStale) drawHead();
    const kept = (/** @type {number} */ place) => !isStale && body.querySelector(`#row-${place}`);
    render(body, ...shown.map((place) => kept(place) || line(place, place === current)));
    isStale = false;
    grid.setAttribute("aria-activedescendant", rows.length ? `row-${current}` : "");
  });

  function drawHead() {
    picture = timeline.picture();
    const role = "columnheader";
    const titles = Object.entries(COLUMNS).map(([name, title]) => h("div", { class: name, role }, title));
    const axis = h("div", { class: "lane", role, "aria-label": "Timeline" }, h("p", {}, "Timeline"), ...picture.ticks);
    render(head, ...titles, axis);
    grid.style.setProperty("--ticks", `${picture.ticks.length}`);
  }

  /** @param {number} index @param {boolean} isActive */
  function line(index, isActive) {
    const { member, depth, place, siblings, children } = rows[index];
    const { name, label, step, mailbox, restarts, usage, total } = member;
    const priced = Boolean(team?.usage.usd);
    /** @param {string} column @param {import("./dom.js").Child[]} content */
    const cell = (column, ...content) => h("div", { class: column, role: "gridcell" }, ...content);
    /** @param {MouseEvent} event */
    const onclick = ({ target }) => {
      active = name;
      if (children && target instanceof Element && target.matches(".fold")) fold(name, !folded.has(name));
      else open(name);
    };
    const attributes = {
      id: `row-${index}`,
      class: isActive ? "row active" : "row",
      role: "row",
      style: `top: ${index * ROW_PX}px; --depth: ${Math.min(depth, 8)}`,
      "data-key": name,
      "aria-rowindex": index + 2,
      "aria-level": depth + 1,
      "aria-posinset": place,
      "aria-setsize": siblings,
      "aria-expanded": children ? rows[index + 1]?.depth > depth : null,
      "aria-selected": name === selected,
      onclick,
    };
    return h(
      "div",
      attributes,
      cell("who", h("i", "fold"), h("span", "name", name), " ", h("small", { title: label }, label)),
      cell("state", badge(member.status), " ", h("small", {}, step !== "turn" && step !== "wait" && step)),
      cell("mail", mailbox > 0 && h("span", "tally", mailbox)),
      cell("restarts", restarts > 0 && h("span", "tally bad", restarts)),
      cell("own", cost(usage, priced)),
      cell("total", cost(total, priced)),
      cell("limit", tightest(total, member.budget)),
      cell("lane", picture.lane(name)),
    );
  }

  /** @param {string} name @param {boolean} shut */
  function fold(name, shut) {
    folded[shut ? "add" : "delete"](name);
    arrange();
  }

  /** @param {number} to */
  function move(to) {
    const place = Math.max(0, Math.min(to, rows.length - 1));
    active = rows[place].member.name;
    grid.scrollTop = Math.min(place * ROW_PX, Math.max(grid.scrollTop, (place + 2) * ROW_PX - grid.clientHeight));
    draw();
  }

  grid.onkeydown = (event) => {
    if (!rows.length || event.altKey || event.ctrlKey || event.metaKey) return;
    const place = activePlace();
    const { member, depth, children } = rows[place];
    const isOpen = rows[place + 1]?.depth > depth;
    const screen = Math.floor(grid.clientHeight / ROW_PX) - 1;
    /** @type {Record<string, (() => unknown) | undefined>} */
    const keys = {
      ArrowDown: () => move(place + 1),
      ArrowUp: () => move(place - 1),
      PageDown: () => move(place + screen),
      PageUp: () => move(place - screen),
      Home: () => move(0),
      End: () => move(rows.length),
      ArrowRight: () => (isOpen ? move(place + 1) : children && fold(member.name, false)),
      ArrowLeft: () => (isOpen ? fold(member.name, true) : move(placeOf(member.parent))),
      Enter: () => open(member.name),
    };
    if (keys[event.key]) event.preventDefault();
    keys[event.key]?.();
  };
  grid.onscroll = fill;
  search.oninput = arrange;
  scope.onchange = arrange;
  new ResizeObserver(draw).observe(grid);

  return {
    element: h("section", "tree", h("div", "tools", search, scope, legend()), grid, none),
    draw,
    focus: () => grid.focus(),
    /** @param {Team} view */
    show(view) {
      team = view;
      arrange();
    },
    /** @param {string | undefined} name */
    select(name) {
      [selected, active] = [name, name ?? active];
      draw();
    },
  };
}
