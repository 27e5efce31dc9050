// The list of teams, and who is signed in.

/** @import { Listed, Me } from "./types.js" */
import { newTeam } from "./actions.js";
import { hasToken, keepToken } from "./api.js";
import { button, h, render } from "./dom.js";
import { counted, words } from "./format.js";
import { paged } from "./paged.js";
import { link, route } from "./route.js";

const TEAMS_A_PAGE = 50;

export const brand = () => h("a", { class: "brand", href: link({}) }, h("img", { src: "icon.svg", alt: "" }), "Troupe");

/** @param {Listed} listed */
function entry({ team, status, closed, pending }) {
  const standing = pending ? counted(pending, "approval") : closed ? "closed" : words(status);
  const state = { "aria-current": route().team === team && "page", "data-status": pending ? "parked" : status };
  const parts = [h("i", "dot"), h("span", "name", team), h("small", {}, standing)];
  return h("li", { "data-key": team }, h("a", { href: link({ team }), title: team, ...state }, ...parts));
}

function signOut() {
  keepToken("");
  location.reload();
}

/** @param {Me} me @param {AbortSignal} signal */
export function sidebar(me, signal) {
  const [home, list] = [h("ul"), h("ul", { class: "teams", "aria-label": "Teams" })];
  /** @type {Listed[] | undefined} */
  let teams;
  function draw() {
    render(home, h("li", {}, h("a", { href: link({}), "aria-current": !route().team && "page" }, "Approvals")));
    if (teams) render(list, ...teams.map(entry), !teams.length && h("li", "muted", "None yet"));
  }
  const pager = paged("teams", TEAMS_A_PAGE, signal, (/** @type {{teams: Listed[], next: string | null}} */ page) => {
    teams = page.teams;
    draw();
  });
  addEventListener("hashchange", draw, { signal });
  draw();
  const start = button("New team…", () => newTeam(me.leads));
  const who = h("p", {}, me.principal, h("small", {}, me.tenant));
  return h(
    "nav",
    { class: "sidebar", "aria-label": "Troupe" },
    h("header", {}, brand(), start),
    home,
    h("h2", {}, "Teams"),
    list,
    pager,
    h("footer", {}, who, hasToken() && button("Sign out", signOut, "quiet")),
  );
}
