// Asks Perfetto's own trace processor about a trace, and prints the answer.
// Usage: node trace-processor.js FOLDER TRACE SQL
// FOLDER holds the WebAssembly build that Perfetto's viewer uses. SQL must give one text.

import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { withTab } from "./browser.js";

// Field numbers and methods of trace_processor.proto.
const STREAM = { message: 1 };
const RPC = { sequence: 1, method: 2, traceData: 101, query: 103, queryResult: 203 };
const METHOD = { append: 1, finalize: 2, query: 3 };
const QUERY = { sql: 1 };
const RESULT = { error: 2, batch: 3 };
const BATCH = { texts: 5 };

function varint(number) {
  return number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)];
}

function field(tag, value) {
  if (typeof value === "number") return Buffer.from([...varint(tag << 3), ...varint(value)]);
  return Buffer.concat([Buffer.from([...varint((tag << 3) | 2), ...varint(value.length)]), value]);
}

/** The whole fields with that tag and a length, in each of `messages`. */
function fieldsOf(messages, tag) {
  return messages.flatMap((bytes) => {
    const found = [];
    let position = 0;
    const number = () => {
      const byte = bytes[position++] ?? 0;
      return byte < 128 ? byte : (byte & 127) + 128 * number();
    };
    while (position < bytes.length) {
      const key = number();
      const length = (key & 7) === 1 ? 8 : number();
      if ((key & 7) === 0) continue;
      if (key >> 3 === tag && position + length <= bytes.length)
        found.push(bytes.subarray(position, position + length));
      position += length;
    }
    return found;
  });
}

function request(sequence, method, ...fields) {
  return field(STREAM.message, Buffer.concat([field(RPC.sequence, sequence), field(RPC.method, method), ...fields]));
}

/** Runs in the browser. It never ends, unless the engine fails. */
async function converse() {
  const requests = new Uint8Array(await (await fetch("requests")).arrayBuffer());
  const { port1, port2 } = new MessageChannel();
  const worker = new Worker("engine_bundle.js");
  worker.postMessage(port2, [port2]);
  port1.postMessage(requests);
  port1.onmessage = ({ data }) => window.takeReply([...data]);
  await new Promise((_, reject) => {
    worker.onerror = (error) => reject(error.message);
  });
}

const [folder, trace, sql] = process.argv.slice(2);
const requests = [
  request(0, METHOD.append, field(RPC.traceData, readFileSync(trace))),
  request(1, METHOD.finalize),
  request(2, METHOD.query, field(RPC.query, field(QUERY.sql, Buffer.from(sql)))),
];

await withTab(async (page) => {
  // Every address is answered from here, so no server is needed.
  await page.context().route("**/*", (route) => {
    const name = basename(new URL(route.request().url()).pathname);
    if (name === "") return route.fulfill({ body: "", contentType: "text/html" });
    if (name === "requests") return route.fulfill({ body: Buffer.concat(requests) });
    return route.fulfill({ path: join(folder, name) });
  });
  let replies = Buffer.alloc(0);
  let finish;
  const finished = new Promise((resolve) => {
    finish = resolve;
  });
  await page.exposeFunction("takeReply", (bytes) => {
    replies = Buffer.concat([replies, Buffer.from(bytes)]);
    const messages = fieldsOf([replies], STREAM.message);
    if (messages.length === requests.length) finish(messages);
  });
  await page.goto("http://localhost/");
  const results = fieldsOf(await Promise.race([finished, page.evaluate(converse)]), RPC.queryResult);
  const error = fieldsOf(results, RESULT.error).join("");
  if (error !== "") throw new Error(error);
  console.log(fieldsOf(fieldsOf(results, RESULT.batch), BATCH.texts).join("").replaceAll("\0", ""));
});
