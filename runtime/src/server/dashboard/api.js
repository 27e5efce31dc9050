// Calls to the API, and the token that they carry.

import { backoff, pause, seen } from "./pace.js";

const ROOT = new URL("../v1/", import.meta.url);
/** One host can have several routers, each with tokens of its own. */
const TOKEN = `troupe token for ${ROOT.pathname}`;
const WRITE_TRIES = 4;
const PATIENCE_MS = 30_000;

/** An answer that is not a success. With no answer at all, the status is 0. */
export class Problem extends Error {
  /** @param {string} message */
  constructor(message, status = 0, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }

  /** @param {unknown} error */
  static of = (error) => (error instanceof Problem ? error : new Problem("the server can't be reached"));

  get mayPass() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

export const hasToken = () => TOKEN in sessionStorage;

/** Keeps a token for this tab. What no header could carry is no token. @param {string} token */
export function keepToken(token) {
  if (/^[!-~]+$/.test(token.trim())) sessionStorage.setItem(TOKEN, token.trim());
  else sessionStorage.removeItem(TOKEN);
}

let skewMs = 0;
/** The time by the server's clock. */
export const now = () => Date.now() + skewMs;

/** A path whose parts are escaped. @param {TemplateStringsArray} fixed @param {(string | number)[]} parts */
export function path(fixed, ...parts) {
  // No escape keeps a browser from resolving these, which would lead to another route.
  const escaped = parts.map((part) => (part === "." || part === ".." ? `%20${part}` : encodeURIComponent(part)));
  return String.raw(fixed, ...escaped);
}

/** @param {string} to @param {RequestInit & {headers?: Record<string, string>}} init */
export async function request(to, init) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { ...init.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(new URL(to, ROOT), { ...init, headers, cache: "no-store" });
  // The header counts whole seconds, so a small difference means nothing.
  const skew = Date.parse(response.headers.get("Date") ?? "") + 500 - Date.now();
  skewMs = Math.abs(skew) > 2000 ? skew : 0;
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const { message = `the server answered ${response.status}` } = await response.json().catch(() => ({}));
  throw new Problem(message, response.status, 1000 * Number(response.headers.get("Retry-After")) || 0);
}

/**
 * Reads JSON. An integer that a double can't hold keeps its digits, since it may be an id in a call to approve.
 * @param {string} text
 */
function parse(text) {
  /** @param {string} _ @param {unknown} value @param {{source: string}} [context] */
  const exact = (_, value, context) =>
    context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;
  return JSON.parse(text, /[^.\d]\d{16}/.test(text) ? exact : undefined);
}

/** @param {string} to @param {AbortSignal} signal */
export async function read(to, signal) {
  const response = await request(to, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) });
  return parse(await response.text());
}

/** The keys of writes whose outcome is unknown, for sending them again. @type {Map<string, string>} */
const unsettled = new Map();

/** Makes a call that takes effect once, however often it has to be sent. @param {string} to */
export async function write(to, fields = {}) {
  const body = JSON.stringify(fields);
  const key = unsettled.get(to + body) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  for (let tries = 1; ; tries++) {
    unsettled.delete(to + body);
    try {
      await request(to, { method: "POST", headers, body, signal: AbortSignal.timeout(PATIENCE_MS) });
      dispatchEvent(new Event("written"));
      return;
    } catch (error) {
      const problem = Problem.of(error);
      if (problem.mayPass) unsettled.set(to + body, key);
      if (!problem.mayPass || tries === WRITE_TRIES) throw problem;
      await pause(backoff(tries, problem.retryAfterMs));
    }
  }
}

/**
 * Reads something now, and again whenever the function that it returns is called. Calls that come close together share
 * one read, a slow read leaves a longer rest, and a failed one is tried again.
 * @template T
 * @param {() => Promise<T>} get @param {AbortSignal} signal
 * @param {(value: T) => void} show @param {(problem: Problem) => void} fail
 */
export function refreshed(get, signal, show, fail) {
  let [stale, busy, failures] = [false, false, 0];
  async function refresh() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale && !signal.aborted) {
      await seen();
      stale = false;
      const began = performance.now();
      const got = await get().catch(Problem.of);
      if (signal.aborted) return;
      if (got instanceof Problem) {
        fail(got);
        stale ||= got.mayPass;
        await pause(backoff(failures++, got.retryAfterMs), signal);
      } else {
        failures = 0;
        show(got);
        await pause(Math.min(120 + 3 * (performance.now() - began), 2000), signal);
      }
    }
    busy = false;
  }
  refresh();
  return refresh;
}
