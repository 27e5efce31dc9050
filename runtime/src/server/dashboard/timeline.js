// Who ran, waited and restarted when, in the team's last run.

/** @import { Item } from "./types.js" */
import { now } from "./api.js";
import { h, svg } from "./dom.js";
import { counted, duration } from "./format.js";

/** What a lane can show: its name, and its height out of 12. */
const PHASES = /** @type {const} */ ({
  turn: ["Model", 8],
  tool: ["Tool", 8],
  waiting: ["Waiting", 2],
  parked: ["Approval", 8],
});
/** The most that a stop, or a time with no server, is drawn as. A night's wait would squeeze the work out of sight. */
const REST_MS = 5000;
/** A lane with more changes than this loses the briefest half. */
const CHANGES = 400;
const WIDTH = 1000;

/** @typedef {keyof typeof PHASES | "idle"} Phase */
/** @typedef {{changes: {at: number, phase: Phase}[], crashes: number[], call?: number}} Lane */

/** The phase that an item begins, if any. @param {Item} item @param {Lane} lane @returns {Phase | false} */
function begins(item, lane) {
  const phase = lane.changes.at(-1)?.phase ?? "idle";
  switch (item.type) {
    case "turn_started":
      return "turn";
    case "tool_started":
    case "chore_started":
      return "tool";
    case "approval_asked":
      return "parked";
    case "member_finished":
    case "member_ended":
      return "idle";
    case "mail_queued":
      return phase === "idle" && "waiting";
    case "tool_ended":
      // An ask or a wait can end while a tool runs.
      return item.call === lane.call && "waiting";
    case "replied":
    case "compacted":
    case "attempt_failed":
    case "attempt_lost":
    case "approval_decided":
    case "call_screened":
    case "call_dropped":
    case "set_up":
    case "set_up_failed":
    case "handed_over":
      return "waiting";
    default:
      return false;
  }
}

export class Timeline {
  /** @type {Map<string, Lane>} */
  #lanes = new Map();
  /** @type {"running" | "resting" | "over"} */
  #run = "running";
  /** The last item's time, by the wall and on the timeline. */
  #last = { wall: 0, at: 0 };
  /** The members that were seen in earlier runs. @type {Set<string>} */
  #earlier = new Set();

  /** @param {Item} item */
  take(item) {
    if (item.type === "run_started") {
      for (const member of this.#lanes.keys()) this.#earlier.add(member);
      this.#lanes.clear();
      [this.#run, this.#last] = ["running", { wall: item.at, at: 0 }];
    }
    const at = this.#place(item.at, item.type === "recovered");
    this.#last = { wall: item.at, at };
    if (item.type === "run_stopped") this.#run = "resting";
    if (item.type === "run_resumed") this.#run = "running";
    if (item.type === "run_ended") this.#run = "over";

    const lane = this.#lanes.get(item.member) ?? { changes: [], crashes: [] };
    this.#lanes.set(item.member, lane);
    if (item.type === "member_crashed") lane.crashes = [...lane.crashes.slice(-CHANGES), at];
    if (item.type === "tool_started") lane.call = item.call;
    const phase = begins(item, lane);
    if (phase && phase !== lane.changes.at(-1)?.phase) lane.changes.push({ at, phase });
    if (lane.changes.length > CHANGES) lane.changes = thinned(lane.changes);
  }

  /** @param {number} wall */
  #place(wall, wasDown = false) {
    if (!this.#last.wall || this.#run === "over") return this.#last.at;
    const since = Math.max(0, wall - this.#last.wall);
    return this.#last.at + (wasDown || this.#run === "resting" ? Math.min(since, REST_MS) : since);
  }

  /** Whether a member is known to have had no part in the run. @param {string} member */
  lacks = (member) => this.#earlier.has(member) && !this.#lanes.has(member);

  isMoving = () => this.#run === "running" || now() - this.#last.wall < REST_MS;

  /** The axis, and a way to draw each member's lane against it. */
  picture() {
    const end = this.#place(now());
    const step = tickStep(end);
    const span = (Math.floor(end / step) + 1) * step;
    const ticks = Array.from({ length: span / step }, (_, tick) => h("span", {}, tick ? duration(tick * step) : "0"));
    return { ticks, lane: (/** @type {string} */ member) => drawn(this.#lanes.get(member), end, WIDTH / span) };
  }
}

/** A round time of which at most five cover `ms`. @param {number} ms */
function tickStep(ms) {
  const unit = [3_600_000, 60_000, 1000].find((unit) => ms >= 2.5 * unit) ?? 10;
  const power = unit * 10 ** Math.max(0, Math.floor(Math.log10(ms / unit / 5)));
  return power * ([1, 2, 5].find((factor) => ms < 5 * factor * power) ?? 10);
}

/** @param {Lane["changes"]} changes */
function thinned(changes) {
  const lengths = changes.map(({ at }, place) => (changes[place + 1]?.at ?? Infinity) - at);
  const median = lengths.toSorted((a, b) => a - b)[CHANGES / 2];
  return changes.filter((_, place) => place === 0 || lengths[place] > median);
}

/** @param {Lane | undefined} lane @param {number} end @param {number} scale */
function drawn(lane, end, scale) {
  if (!lane) return null;
  const spans = lane.changes.map(({ at, phase }, place) => ({
    at,
    phase,
    ms: (lane.changes[place + 1]?.at ?? end) - at,
  }));
  const said = [];
  const shapes = [];
  for (const [phase, [label, height]] of Object.entries(PHASES)) {
    const own = spans.filter((span) => span.phase === phase && (phase !== "waiting" || span.ms * scale > 3));
    if (!own.length) continue;
    const bars = own.map(({ at, ms }) => {
      const width = Math.max(ms * scale - 2, 3).toFixed(1);
      return `M${(at * scale).toFixed(1)} ${6 - height / 2}h${width}v${height}h-${width}z`;
    });
    shapes.push(svg("path", { class: phase, d: bars.join("") }));
    said.push(`${label} ${duration(own.reduce((sum, { ms }) => sum + ms, 0))}`);
  }
  if (lane.crashes.length) {
    const marks = lane.crashes.map((at) => `M${(at * scale).toFixed(1)} -1v14`);
    shapes.push(svg("path", { class: "crash", d: marks.join("") }));
    said.push(counted(lane.crashes.length, "restart"));
  }
  const frame = { viewBox: `0 0 ${WIDTH} 12`, preserveAspectRatio: "none", role: "img" };
  return svg("svg", frame, svg("title", {}, new Text(said.join(", ") || "Nothing")), ...shapes);
}

export const legend = () =>
  h(
    "ul",
    { class: "legend", "aria-label": "Timeline colours" },
    ...Object.entries(PHASES).map(([phase, [label]]) => h("li", phase, label)),
    h("li", "crash", "Restart"),
  );
