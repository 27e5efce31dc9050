// Asking a person for something, and telling them how a call went.

import { Problem } from "./api.js";
import { button, h } from "./dom.js";
import { sentence } from "./format.js";

const TOAST_MS = 5000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} text */
function toast(text, kind = "") {
  const shown = h("p", kind, text);
  toasts.replaceChildren(shown);
  setTimeout(() => shown.remove(), kind ? 3 * TOAST_MS : TOAST_MS);
}

/** Says how a call went. @param {Promise<unknown>} call @param {string} done */
export const report = (call, done) =>
  call.then(
    () => toast(done),
    (error) => toast(sentence(Problem.of(error).message), "bad"),
  );

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", {}, h("span", {}, label), control);

/**
 * Shows a form until `submit` succeeds or the person leaves. A failure is shown in it, and what was typed stays.
 * @param {{title: string, note: string, fields?: (Node | false)[], verb: string, done: string, danger?: boolean}} form
 * @param {(values: Record<string, string>) => Promise<unknown>} submit
 */
export function ask({ title, note, fields = [], verb, done, danger }, submit) {
  const fault = h("p", { class: "fault", role: "alert" });
  const confirm = h("button", danger ? "primary danger" : "primary", verb);
  const back = button("Back", () => dialog.close());
  const heading = [h("h2", {}, title), h("p", "muted", note)];
  const form = h("form", {}, ...heading, ...fields, fault, h("div", "actions", back, confirm));
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.onclose = () => dialog.remove();
  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    [confirm.ariaDisabled, fault.textContent] = ["true", ""];
    try {
      await submit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])));
      dialog.close();
      toast(done);
    } catch (error) {
      [confirm.ariaDisabled, fault.textContent] = [null, sentence(Problem.of(error).message)];
      if (!dialog.open) toast(fault.textContent, "bad");
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  if (document.activeElement instanceof HTMLTextAreaElement) document.activeElement.select();
}
