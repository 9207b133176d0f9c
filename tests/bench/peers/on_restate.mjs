// The loop as a Restate service, in which each step is journalled. Arguments: PORT MODEL_URL.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:http2";
import { json } from "node:stream/consumers";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";

// Node.js has it from version 22.
Promise.withResolvers ??= function () {
  let resolve, reject;
  const promise = new Promise((...settle) => ([resolve, reject] = settle));
  return { promise, resolve, reject };
};

const [port, modelUrl] = process.argv.slice(2);
const disk = { type: "function", function: { name: "disk", parameters: { type: "object" } } };

/** @param {object[]} history @returns {Promise<any>} */
async function askModel(history) {
  const sent = request(`${modelUrl}/chat/completions`, { method: "POST" });
  sent.end(JSON.stringify({ model: "bench", tools: [disk], messages: history }));
  const [response] = await once(sent, "response");
  return (await json(response)).choices[0].message;
}

/** @param {any} call @returns {object} */
function runCall(call) {
  const { path } = JSON.parse(call.function.arguments);
  return { role: "tool", tool_call_id: call.id, content: readFileSync(path, "utf8") };
}

/** @param {import("@restatedev/restate-sdk").Context} journal @returns {Promise<string>} */
async function turn(journal) {
  const history = [{ role: "user", content: "Read." }];
  let reply;
  while ((reply = await journal.run(() => askModel(history))).tool_calls) {
    history.push(reply, await journal.run(() => runCall(reply.tool_calls[0])));
  }
  return reply.content;
}

const services = [service({ name: "agent", handlers: { turn } })];
createServer(createEndpointHandler({ services })).listen(Number(port), "127.0.0.1");
