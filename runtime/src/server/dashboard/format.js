// How numbers, statuses and untrusted text are shown.

/** @import { Budget, Usage } from "./types.js" */
import { h } from "./dom.js";

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
/** Runs of characters that draw nothing, pass for a space, or reorder their neighbours. */
const HIDDEN = /((?:(?![\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])+)/u;
/** The most marks in one text. Past that, hidden characters are spelt out with no mark. */
const MARKS = 1000;

/** @param {number} n */
export const count = (n) => (n < 10_000 ? WHOLE : COMPACT).format(n);

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} usd */
export const dollars = (usd) => `$${usd.toFixed(usd >= 1 ? 2 : 4)}`;

/** For a limit, which is mostly whole cents. @param {number} usd */
export const roundDollars = (usd) => dollars(usd).replace(/(\.\d\d)00$/, "$1");

/** @param {Usage} usage */
export const tokens = (usage) => usage.input_tokens + usage.output_tokens;

/** Dollars, or tokens where the models have no price. @param {Usage} usage */
export const cost = (usage, priced = usage.usd > 0) =>
  (usage.estimated ? "~" : "") + (priced ? dollars(usage.usd) : `${count(tokens(usage))} tok`);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 180_000) return `${Number((ms / 1000).toFixed(1))} s`;
  return ms < 10_800_000 ? `${Number((ms / 60_000).toFixed(1))} min` : `${Number((ms / 3_600_000).toFixed(1))} h`;
}

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} status */
export const badge = (status) => h("span", { class: "badge", "data-status": status }, words(status));

/** @param {number} used @param {number} limit @param {string} label */
export function meter(used, limit, label) {
  const percent = Math.min(100, Math.round((100 * used) / limit));
  const kind = percent < 80 ? "meter" : "meter low";
  return h("span", {
    class: kind,
    role: "meter",
    style: `--at: ${percent}%`,
    "aria-valuenow": percent,
    "aria-label": label,
  });
}

/** The part of a budget that is nearest to being spent. @param {Usage} usage @param {Budget | null} budget */
export function tightest(usage, budget) {
  const parts = [
    { used: usage.usd, limit: budget?.usd ?? 0, show: roundDollars, unit: "" },
    { used: tokens(usage), limit: budget?.tokens ?? 0, show: count, unit: " tok" },
    { used: usage.turns, limit: budget?.turns ?? 0, show: count, unit: " turns" },
  ];
  const [part] = parts.filter(({ limit }) => limit > 0).sort((a, b) => b.used / b.limit - a.used / a.limit);
  if (!part) return null;
  const { used, limit, show, unit } = part;
  return h(
    "span",
    "budget",
    `${Math.round((100 * used) / limit)}% of ${show(limit)}${unit}`,
    meter(used, limit, "Spent"),
  );
}

/** @param {unknown} value */
export const json = (value) => JSON.stringify(value, null, 2);

/** Text in which each hidden character is spelt out, so that what is read is what is there. @param {string} text */
export function revealed(text) {
  /** @param {string} character */
  const spelt = (character) => `\\u{${character.codePointAt(0)?.toString(16).toUpperCase()}}`;
  const parts = text.split(HIDDEN).map((part, place) => (place % 2 ? Array.from(part, spelt).join("") : part));
  const rest = parts.splice(2 * MARKS).join("");
  return [...parts.map((part, place) => (place % 2 ? h("mark", {}, part) : part)), rest];
}

/** A block of text that the keyboard can scroll. @param {string} label @param {(Node | string)[]} content */
export const block = (label, ...content) => h("pre", { tabindex: 0, role: "group", "aria-label": label }, ...content);
