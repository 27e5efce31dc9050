// When things happen: retries, refreshes and drawing.

/** Resolves after a time, or as soon as `signal` aborts. @param {number} ms @param {AbortSignal} [signal] */
export function pause(ms, signal) {
  const over = AbortSignal.any([AbortSignal.timeout(Math.ceil(ms)), ...(signal ? [signal] : [])]);
  return new Promise((resolve) => {
    if (over.aborted) resolve(undefined);
    over.addEventListener("abort", resolve);
  });
}

/** How long to wait after so many failures in a row. @param {number} failures @param {number} askedMs */
export const backoff = (failures, askedMs) => askedMs + Math.min(250 * 2 ** failures, 8000) * (0.5 + Math.random() / 2);

/** Resolves once somebody can see the page. */
export async function seen() {
  if (!document.hidden) return;
  await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/** A function that has `draw` called before the next frame, once however often it is asked. @param {() => void} draw */
export function framed(draw) {
  let asked = false;
  return () => {
    if (asked) return;
    asked = true;
    requestAnimationFrame(() => {
      asked = false;
      draw();
    });
  };
}

/** @param {number} ms @param {AbortSignal} signal @param {() => void} tick */
export function every(ms, signal, tick) {
  const timer = setInterval(tick, ms);
  signal.addEventListener("abort", () => clearInterval(timer));
}
