// A call that waits for a decision.

/** @import { Approval } from "./types.js" */
import { approve, deny } from "./actions.js";
import { button, h } from "./dom.js";
import { block, json, revealed } from "./format.js";
import { link } from "./route.js";

/** @param {string} team @param {Approval} approval */
export function approvalCard(team, approval, namesTeam = false) {
  const { id, member, tool, path, choice } = approval;
  const caller = h("a", { href: link({ team, member }) }, `${namesTeam ? `${team}: ` : ""}${path.join(" › ")}`);
  const decisions = [
    button("Deny…", () => deny(team, approval)),
    // The second click of two would land on the card that takes this one's place.
    button("Approve", (event) => event.detail < 2 && approve(team, approval), "primary"),
  ];
  const question = h("p", {}, caller, " wants to call ", h("code", {}, ...revealed(tool)));
  const doubt = h("p", "fault", "Its last call of this tool was interrupted, and may have taken effect.");
  const chosen = [h("summary", {}, "What its starter chose for it"), block("Choice", ...revealed(json(choice)))];
  return h(
    "article",
    { class: "approval", "data-key": `${team} ${id}`, "aria-label": `Approval of ${tool} for ${member}` },
    h("header", {}, question, h("div", "actions", ...decisions)),
    approval.after_interruption && doubt,
    block("Arguments", ...revealed(json(approval.arguments))),
    choice && h("details", {}, ...chosen),
  );
}
