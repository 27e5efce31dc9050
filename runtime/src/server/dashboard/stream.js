// Server-sent events, read with `fetch` because `EventSource` can't send a token.

import { Problem, request } from "./api.js";
import { backoff, pause, seen } from "./pace.js";

/** The server says something every 15 seconds, so a longer silence is a dead connection. */
const SILENCE_MS = 40_000;

/** @typedef {"connecting" | "live" | "reconnecting" | "ended"} Connection */

/**
 * Gives `take` each event, with no gap and no repeat, until the stream is over for good or `signal` aborts.
 * @template T
 * @param {string} to @param {AbortSignal} signal @param {(event: T) => void} take
 * @param {(state: Connection, problem?: Problem) => void} tell
 */
export async function follow(to, signal, take, tell) {
  let [last, failures] = ["", 0];
  while (!signal.aborted) {
    // A browser has six connections to a host for all its tabs, so a hidden tab gives up its own.
    await seen();
    const attempt = new AbortController();
    const either = AbortSignal.any([signal, attempt.signal]);
    const drop = () => attempt.abort();
    document.addEventListener("visibilitychange", drop, { signal: either });
    let silence = setTimeout(drop, SILENCE_MS);
    let problem;
    try {
      const response = await request(to, { signal: either, headers: last ? { "Last-Event-ID": last } : {} });
      if (response.status === 204 || !response.body) return tell("ended");
      tell("live");
      for await (const { id, data } of events(response.body)) {
        if (signal.aborted) return;
        clearTimeout(silence);
        [silence, failures, last] = [setTimeout(drop, SILENCE_MS), 0, id ?? last];
        if (data) take(JSON.parse(data));
      }
    } catch (error) {
      problem = Problem.of(error);
    } finally {
      clearTimeout(silence);
      drop();
    }
    if (signal.aborted) return;
    tell("reconnecting", problem);
    await pause(backoff(failures++, problem?.retryAfterMs ?? 0), signal);
  }
}

/** The fields of each event. This server writes each field on one line. @param {ReadableStream<BufferSource>} body */
async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  /** @type {Record<string, string | undefined>} */
  let fields = {};
  let partial = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      const colon = line.indexOf(":");
      if (colon > 0) fields[line.slice(0, colon)] = line.slice(colon + 1).trim();
      if (line) continue;
      yield fields;
      fields = {};
    }
  }
}
