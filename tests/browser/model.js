// A stand-in for an OpenAI-compatible server, on loopback.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * @typedef {string | [string, object] | Promise<unknown>} Part Text, a tool call, or something to wait for first.
 * @typedef {Record<string, Part[][]>} Scripts Each agent's replies, by how many turns it has had. The last repeats.
 */

/** @param {import("node:net").Server} server */
export const origin = (server) => `http://127.0.0.1:${/** @type {{port: number}} */ (server.address()).port}`;

/** Holds a reply until it is opened. */
export function gate() {
  let open = () => {};
  const opened = new Promise((resolve) => {
    open = () => resolve(undefined);
  });
  return Object.assign(opened, { open });
}

/** Starts a member of each agent, and waits for them. @param {string[]} agents @returns {Part[]} */
export const delegate = (...agents) => [
  ...agents.map((agent) => /** @type {Part} */ (["start", { agent, task: "Work." }])),
  ["wait", { members: agents.map((agent) => `${agent}-1`) }],
];

/** Answers the agent whose instructions hold `ROLE:<agent>`. @param {Scripts} scripts */
export async function startModel(scripts) {
  /** The messages of each agent's last request, as JSON. @type {Record<string, string>} */
  const heard = {};
  const server = createServer(async (request, response) => {
    const { messages } = /** @type {{messages: {role: string, content: string}[]}} */ (await json(request));
    const agent = messages[0].content.match(/ROLE:(\w+)/)?.[1] ?? "";
    const turn = messages.filter(({ role }) => role === "assistant").length;
    const parts = scripts[agent][turn] ?? scripts[agent].at(-1);
    heard[agent] = JSON.stringify(messages);
    /** @param {object} choice @param {object} [usage] */
    const send = (choice, usage) => response.write(`data: ${JSON.stringify({ choices: [choice], usage })}\n\n`);
    response.setHeader("content-type", "text/event-stream");
    let index = 0;
    for (const part of parts) {
      if (part instanceof Promise) await part;
      else if (typeof part === "string") send({ delta: { content: part } });
      else {
        // "BIG123" stands for a number that JavaScript can't hold.
        const call = { name: part[0], arguments: JSON.stringify(part[1]).replace(/"BIG(\d+)"/, "$1") };
        send({ delta: { tool_calls: [{ index: index++, id: `call-${index}`, type: "function", function: call }] } });
      }
    }
    send({ delta: {}, finish_reason: index ? "tool_calls" : "stop" }, { prompt_tokens: 1000, completion_tokens: 100 });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `${origin(server)}/v1`, heard, stop: () => server.close().closeAllConnections() };
}
