// A member's log as steps: its mail, each model and tool call, and what happened between them.

/** @import { Call, Item } from "./types.js" */
import { h, render } from "./dom.js";
import { block, cost, count, duration, revealed, sentence, words } from "./format.js";
import { framed } from "./pace.js";

/** How many steps are kept, and how much of each one's text. */
const STEPS = 300;
const CHARACTERS = 20_000;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/**
 * @typedef {{kind: string, title: string, text?: string | null, input?: string, note?: string, isOpen?: boolean}} Look
 * @typedef {Look & {at: number, element: HTMLElement}} Step
 */

/** @param {string} text */
const clipped = (text) =>
  text.length > CHARACTERS
    ? `${text.slice(0, CHARACTERS)}\n… and ${count(text.length - CHARACTERS)} more characters`
    : text;

/** The step of an item that is one by itself. @param {Item} item @returns {Look | false} */
function single(item) {
  switch (item.type) {
    case "mail_queued":
      return { kind: "mail", title: `${sentence(item.kind)} from ${item.from}`, text: item.text };
    case "approval_asked":
      return { kind: "parked", title: `Asked for approval of ${item.tool}` };
    case "approval_decided":
      return { kind: "parked", title: `${item.approved ? "Approved" : "Denied"} by ${item.by}`, text: item.reason };
    case "guardrail_ruled": {
      const { guardrail, verdict, reason } = item.ruling;
      return verdict !== "allowed" && { kind: "parked", title: `Guardrail ${guardrail} ${verdict}`, text: reason };
    }
    case "set_up_failed":
      return { kind: "crash", title: "Set-up failed", text: item.message };
    case "member_crashed":
      return { kind: "crash", title: "Its actor died" };
    case "recovered":
      return { kind: "mail", title: "The team was recovered from its log" };
    case "member_finished":
      return { kind: "done", title: "Finished" };
    case "member_ended":
      return { kind: item.error ? "crash" : "done", title: sentence(words(item.status)), text: item.error?.message };
    default:
      return false;
  }
}

/** @param {Step} step */
function draw({ element, at, kind, title, text, input, note, isOpen }) {
  element.className = isOpen ? `${kind} open` : kind;
  const line = [h("b", {}, title), h("small", {}, note), h("time", {}, CLOCK.format(at))];
  if (input === undefined) return render(element, h("div", "line", ...line), text && h("p", {}, clipped(text)));
  const summary = h("summary", {}, h("span", "line", ...line), h("code", {}, ...revealed(input.slice(0, 200))));
  const parts = [block("Arguments", ...revealed(clipped(input))), text && block("Result", clipped(text))];
  render(element, h("details", {}, summary, ...parts));
}

export class Steps {
  #list = h("ol");
  #cut = h(
    "p",
    { class: "muted", hidden: true },
    "Earlier steps are left out. ",
    h("code", {}, "troupe show"),
    " has them all.",
  );
  element = h("div", { class: "steps", tabindex: 0, role: "group", "aria-label": "Steps" }, this.#cut, this.#list);
  /** The offset of the last item. The log and the feed overlap. */
  #offset = 0;
  /** @type {{attempt: number, step: Step} | undefined} */
  #turn;
  /** Live text, which can come before its turn does. */
  #draft = { attempt: -1, text: "" };
  #hasGap = true;
  /** The calls that have no result yet. @type {Map<number, Call & {step?: Step}>} */
  #calls = new Map();
  /** @type {Set<Step>} */
  #changed = new Set();

  /** @param {Item} item @param {boolean} isNew Whether it has just happened. */
  take(item, isNew) {
    const { at, cursor } = item;
    const offset = Number(cursor.split(":")[1]);
    if (offset <= this.#offset) return;
    this.#offset = offset;
    switch (item.type) {
      case "turn_started":
        this.#turn = { attempt: offset - 1, step: this.#add(at, { kind: "turn", title: item.model, isOpen: true }) };
        this.#hasGap &&= !isNew;
        return this.#showDraft();
      case "replied":
        for (const call of item.reply.calls) this.#calls.set(call.id, call);
        return this.#endTurn(at, { text: item.reply.text }, cost(item.usage));
      case "compacted":
        return this.#endTurn(at, { title: "Summary", text: item.summary.text }, cost(item.usage));
      case "attempt_failed":
        return this.#endTurn(at, { kind: "crash", text: item.message }, "failed");
      case "attempt_lost":
        return this.#endTurn(at, { kind: "mail", text: "" }, "lost");
      case "tool_started":
      case "wait_opened":
      case "planned":
        return void this.#call(at, item.call);
      case "tool_ended": {
        const isGood = item.ending === "returned";
        const look = { kind: isGood ? "tool" : "crash", title: item.tool, text: item.result };
        this.#end(this.#call(at, item.call), at, look, isGood ? "" : item.ending);
        return void this.#calls.delete(item.call);
      }
      default: {
        const look = single(item);
        if (look) this.#add(at, look);
      }
    }
  }

  /** More live text. @param {number} attempt @param {string} text */
  write(attempt, text) {
    const before = attempt === this.#draft.attempt ? this.#draft.text : "";
    this.#draft = { attempt, text: (before + (this.#hasGap ? "… " : "") + text).slice(-CHARACTERS) };
    this.#hasGap = false;
    this.#showDraft();
  }

  /** Marks that some of the open turn's live text may have been missed. */
  skip() {
    this.#hasGap = true;
  }

  markCut() {
    this.#cut.hidden = false;
  }

  #showDraft() {
    if (this.#turn?.attempt === this.#draft.attempt) this.#change(this.#turn.step, { text: this.#draft.text });
  }

  /**
   * A call's step, which begins now if it has not yet: one that the rules answer has only its end.
   * @param {number} at @param {number} id
   */
  #call(at, id) {
    const call = this.#calls.get(id) ?? { id, tool: "tool", arguments: "" };
    this.#calls.set(id, call);
    call.step ??= this.#add(at, { kind: "tool", title: call.tool, input: call.arguments, isOpen: true });
    return call.step;
  }

  /** @param {number} at @param {Partial<Look>} look @param {string} note */
  #endTurn(at, look, note) {
    if (this.#turn) this.#end(this.#turn.step, at, look, note);
    this.#turn = undefined;
  }

  /** @param {Step} step @param {number} at @param {Partial<Look>} look @param {string} note */
  #end(step, at, look, note) {
    const notes = [at > step.at && duration(at - step.at), note];
    this.#change(step, { ...look, isOpen: false, note: notes.filter(Boolean).join(" · ") });
  }

  /** @param {number} at @param {Look} look */
  #add(at, look) {
    const step = { ...look, at, element: h("li") };
    this.#change(step, {});
    return step;
  }

  /** @param {Step} step @param {Partial<Look>} look */
  #change(step, look) {
    this.#changed.add(Object.assign(step, look));
    this.#draw();
  }

  #draw = framed(() => {
    const { element } = this;
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
    for (const step of this.#changed) {
      if (!step.element.className) this.#list.append(step.element);
      draw(step);
    }
    this.#changed.clear();
    for (let extra = this.#list.childElementCount - STEPS; extra > 0; extra--) {
      this.#list.firstChild?.remove();
      this.markCut();
    }
    if (isAtEnd) element.scrollTop = element.scrollHeight;
  });
}
