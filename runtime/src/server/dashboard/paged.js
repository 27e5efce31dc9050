// One page of a list of the tenant's, kept fresh. No stream covers all teams, so it is polled.

import { path, read, refreshed } from "./api.js";
import { button, h, render } from "./dom.js";
import { sentence } from "./format.js";
import { every } from "./pace.js";

const POLL_MS = 2500;

/**
 * Returns the buttons that turn the page, beside any failure to read it.
 * @template {{next: string | null}} Page
 * @param {string} list @param {number} limit @param {AbortSignal} signal @param {(page: Page) => void} show
 */
export function paged(list, limit, signal, show) {
  const [fault, buttons] = [h("p", "fault"), h("div", "actions")];
  /** Where each page so far begins. */
  let trail = [""];
  /** @param {string[]} to */
  const turn = (to) => {
    trail = to;
    refresh();
  };
  const get = async () => {
    const at = trail;
    return {
      at,
      page: /** @type {Page} */ (await read(path`${list}?limit=${limit}&after=${at.at(-1) ?? ""}`, signal)),
    };
  };
  /** @param {{at: string[], page: Page}} got */
  function showPage({ at, page }) {
    const { next } = page;
    render(fault);
    render(
      buttons,
      at.length > 1 && button("Previous", () => turn(at.slice(0, -1))),
      next && button("Next", () => turn([...at, next])),
    );
    show(page);
  }
  const refresh = refreshed(get, signal, showPage, ({ message }) => render(fault, sentence(message)));
  every(POLL_MS, signal, refresh);
  for (const change of ["written", "statuschange"]) addEventListener(change, refresh, { signal });
  return h("div", "pager", fault, buttons);
}
