// The first page: the calls of all teams that wait for a decision.

/** @import { Approval } from "./types.js" */
import { approvalCard } from "./approval.js";
import { h, render } from "./dom.js";
import { paged } from "./paged.js";

const APPROVALS_A_PAGE = 25;

/** @param {AbortSignal} signal */
export function inbox(signal) {
  const list = h("div", "cards");
  /** @param {{approvals: (Approval & {team: string})[], next: string | null}} page */
  function show({ approvals, next }) {
    const hint = next ? "Later teams are on the next page." : "A call that needs a decision will appear here.";
    const none = !approvals.length && h("div", "empty", h("h2", {}, "Nothing is waiting for you"), h("p", {}, hint));
    render(list, none, ...approvals.map((approval) => approvalCard(approval.team, approval, true)));
  }
  return h("div", "page inbox", h("h1", {}, "Approvals"), list, paged("approvals", APPROVALS_A_PAGE, signal, show));
}
