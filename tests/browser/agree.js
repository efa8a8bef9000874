// Compares a recording's figures among the report's JSON and text, the page and the exports. Usage: node agree.js FILE...
// The page's modules that select and sum need no browser, so they run here.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { gunzipSync } from "node:zlib";
import { buckets, percentile, returned, selectedCalls } from "../../host/views/web/page/calls.js";
import { STATES, unpackRecording } from "../../host/views/web/page/data.js";
import { select } from "../../host/views/web/page/selection.js";
import { functionSums, sumBy } from "../../host/views/web/page/sums.js";
import { DEFAULT_VIEW } from "../../host/views/web/page/view.js";

const ENTITIES = { lt: "<", gt: ">", amp: "&", quot: '"', "#x27": "'" };

function droidperf(file, command, ...flags) {
  return execFileSync("droidperf", [command, "-i", file, ...flags], { maxBuffer: 1 << 30, stdio: "pipe" });
}

function add(sums, name, weight) {
  if (weight > 0) sums.set(name, (sums.get(name) ?? 0) + weight);
}

/** Self and Children by name, of stacks that are innermost first. */
function sumStacks(stacks) {
  const sums = { self: new Map(), children: new Map() };
  for (const { names, weight } of stacks) {
    add(sums.self, names[0], weight);
    for (const name of new Set(names)) add(sums.children, name, weight);
  }
  return sums;
}

function folded(text) {
  return text.split("\n").flatMap((line) => {
    const [, stack, weight] = line.match(/^(.*) (\d+)$/) ?? [];
    return stack ? [{ names: stack.split(";").slice(1).reverse(), weight: Number(weight) }] : [];
  });
}

function varints(bytes) {
  let position = 0;
  const next = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (bytes[position] & 127) * scale;
      if (bytes[position++] < 128) return value;
    }
  };
  const take = (length) => {
    position += length;
    return bytes.subarray(position - length, position);
  };
  return { next, take, hasMore: () => position < bytes.length };
}

/** The values of a protobuf message, by field. */
function fields(bytes) {
  const found = Array.from({ length: 67 }, () => []);
  for (const reader = varints(bytes); reader.hasMore(); ) {
    const tag = reader.next();
    found[tag >> 3].push(tag & 7 ? reader.take(reader.next()) : reader.next());
  }
  return found;
}

function packed([bytes = []]) {
  const values = [];
  for (const reader = varints(bytes); reader.hasMore(); ) values.push(reader.next());
  return values;
}

function pprof(gzip) {
  const [, , samples, , locations, functions, strings] = fields(gunzipSync(gzip));
  const names = new Map(functions.map(fields).map(([, [id], [name = 0]]) => [id, strings[name].toString()]));
  const namesAt = new Map(
    locations.map(fields).map(([, [id], , , lines]) => [id, lines.map((it) => names.get(fields(it)[1][0]))]),
  );
  return samples.map(fields).map(([, ids, values]) => {
    return { names: packed(ids).flatMap((id) => namesAt.get(id)), weight: packed(values)[1] };
  });
}

/** Its weights are whole units of the mean period, so they are scaled to the total. */
function firefox({ threads }, total) {
  const stacks = threads.flatMap(({ samples, stackTable, frameTable, funcTable, stringArray }) => {
    return samples.stack.map((innermost, sample) => {
      const names = [];
      for (let stack = innermost; stack !== null; stack = stackTable.prefix[stack]) {
        names.push(stringArray[funcTable.name[frameTable.func[stackTable.frame[stack]]]]);
      }
      return { names, weight: samples.weight[sample] };
    });
  });
  const unit = total / stacks.reduce((sum, { weight }) => sum + weight, 0);
  return stacks.map(({ names, weight }) => ({ names, weight: weight * unit }));
}

/** Samples carry a running count. Wall-clock time is slices on the threads' own tracks, with the state innermost. */
function perfetto(trace) {
  const stacks = [];
  const [slices, functions, frames, callstacks, threads] = Array.from({ length: 5 }, () => new Map());
  let counted = 0;
  for (const packet of fields(trace)[1].map(fields)) {
    for (const interned of packet[12].map(fields)) {
      for (const [, [id], [text]] of interned[2].map(fields)) slices.set(id, text.toString());
      for (const [, [id], [text]] of interned[5].map(fields)) functions.set(id, text.toString());
      for (const [, [id], [name]] of interned[6].map(fields)) frames.set(id, functions.get(name));
      for (const [, [id], ids] of interned[7].map(fields))
        callstacks.set(id, ids.map((it) => frames.get(it)).reverse());
    }
    for (const [, [id], , , [thread]] of packet[60].map(fields)) if (thread) threads.set(id, { open: [], since: 0 });
    for (const [, , , , [callstack], , [count]] of packet[66].map(fields)) {
      stacks.push({ names: callstacks.get(callstack), weight: count - counted });
      counted = count;
    }
    for (const event of packet[11].map(fields).filter((it) => threads.has(it[11][0]))) {
      const thread = threads.get(event[11][0]);
      const [time] = packet[8];
      if (thread.open.length > 0 && time > thread.since)
        stacks.push({ names: thread.open.slice(1), weight: time - thread.since });
      thread.since = time;
      if (event[10].length > 0) thread.open.unshift(slices.get(event[10][0]));
      else thread.open.shift();
    }
  }
  return stacks;
}

/** Each box must be as wide as the folded stacks that start with its path, and no wide path may lack its box. */
function assertFlames(svg, foldedText) {
  const shares = new Map();
  const lines = [...foldedText.matchAll(/^(.*) (\d+)$/gm)];
  const total = lines.reduce((sum, [, , weight]) => sum + Number(weight), 0);
  for (const [, stack, weight] of lines) {
    let path = "";
    for (const name of stack.split(";")) {
      path += `;${name}`;
      add(shares, path, (100 * weight) / total);
    }
  }
  const open = [];
  for (const [, y, width, text] of svg.matchAll(/<svg x="[^"]*" y="(\d+)" width="([\d.]+)%".*<text[^>]*>([^<]*)/g)) {
    while (open.length > 0 && open.at(-1).y >= Number(y)) open.pop();
    const name = text.replace(/&([^;]+);/g, (_, entity) => ENTITIES[entity]).replaceAll(";", ":");
    const path = open.length === 0 ? "" : `${open.at(-1).path};${name}`;
    open.push({ y: Number(y), path });
    if (path !== "")
      assert.ok(Math.abs(shares.get(path) - width) < 1e-4, `svg: ${path} is ${width}%, not ${shares.get(path)}`);
    shares.delete(path);
  }
  for (const [path, share] of shares) assert.ok(share < 0.0101, `svg: no box for ${path}`);
}

/** Namesakes are one in an export, so their Children are not compared. `margin` is in periods. */
function assertFunctions(view, sums, { rows }, margin = 0) {
  const expected = new Map();
  const named = rows.filter(({ symbol }) => symbol !== null && !symbol.includes(";"));
  for (const row of named) expected.set(row.symbol, [...(expected.get(row.symbol) ?? []), row]);
  for (const [name, namesakes] of expected) {
    const assertNear = (what, figure) => {
      const found = sums[what].get(name) ?? 0;
      assert.ok(
        Math.abs(found - figure) <= margin,
        `${view}: ${what} of ${name} is ${found}, and ${figure} in the report`,
      );
    };
    assertNear(
      "self",
      namesakes.reduce((sum, row) => sum + row.period, 0),
    );
    if (namesakes.length === 1 && "children_period" in namesakes[0])
      assertNear("children", namesakes[0].children_period);
  }
}

function pageSums(scene) {
  const { self, total } = functionSums(scene);
  const sums = { self: new Map(), children: new Map() };
  scene.recording.functions.forEach(({ name }, fn) => {
    add(sums.self, name.replace(/ \(inlined\)$/, ""), self[fn]);
    add(sums.children, name.replace(/ \(inlined\)$/, ""), total[fn]);
  });
  return sums;
}

function assertStates(recording, threads) {
  for (const state of STATES) {
    const selection = select(recording, { ...DEFAULT_VIEW, thread: "all", state });
    const [shown, expected] = [new Map(), new Map()];
    const sums = sumBy({ selection }, selection.event.thread, recording.threads.length, null);
    for (const [thread, { tid }] of recording.threads.entries()) add(shown, tid, sums[thread]);
    for (const thread of threads) add(expected, thread.tid, thread[`${state}_ns`]);
    assert.deepEqual(shown, expected, state);
  }
}

/** In the whole recording, and from its middle on, where calls straddle the start. */
function assertOperations(file, recording) {
  const middle = Math.round(recording.duration / 2e6) / 1e3;
  for (const range of ["", `${middle},1000`]) {
    const flags = range === "" ? [] : ["--time", `+${middle},`];
    const view = { ...DEFAULT_VIEW, range };
    const selection = select(recording, view);
    for (const row of JSON.parse(droidperf(file, "latency", "--json", ...flags)).calls.filter(
      ({ count }) => count > 0,
    )) {
      const calls = recording.calls.find(({ name }) => name === row.name);
      const timed = returned(calls, selectedCalls({ view, selection }, calls));
      const figures = [timed.length, ...[50, 90, 99, 100].map((rank) => percentile(calls, timed, rank))];
      assert.deepEqual(figures, [row.count, row.p50_ns, row.p90_ns, row.p99_ns, row.max_ns], `${row.name} in ${range}`);
      const histogram = buckets(calls, timed).map(({ from, to, count }) => ({ from_ns: from, to_ns: to, count }));
      assert.deepEqual(
        histogram.filter(({ count }) => count > 0),
        row.histogram,
      );
    }
  }
}

async function check(file) {
  const html = droidperf(file, "export", "--format", "html").toString();
  const recording = await unpackRecording(html.match(/id="recording"[^>]*>([^<]*)/)[1]);
  const selection = select(recording, { ...DEFAULT_VIEW, thread: "all" });
  const report = (...flags) => JSON.parse(droidperf(file, "report", "--json", "--sort", "symbol", ...flags));
  const eventOf = ({ events }) => events.find(({ name, samples }) => name === selection.event.name && samples > 0);
  const whole = report();
  if (selection.event.time.length === 0) return assert.ok(whole.events.every(({ samples }) => samples === 0));
  assertFunctions("page", pageSums({ recording, selection }), eventOf(whole));
  if (selection.event.isWallClock) assertStates(recording, whole.threads);
  if (recording.calls.length > 0) assertOperations(file, recording);

  // Other tools give Self to the innermost frame, inlined or not.
  const plain = eventOf(report("--no-inline"));
  const exported = (format) => droidperf(file, "export", "--no-inline", "--format", format);
  const foldedText = exported("folded").toString();
  assertFunctions("folded", sumStacks(folded(foldedText)), plain);
  assertFlames(exported("svg").toString(), foldedText);
  assertFunctions("perfetto", sumStacks(perfetto(exported("perfetto"))), plain);
  assertFunctions("pprof", sumStacks(pprof(exported("pprof"))), plain);
  // Each of its samples may be rounded by up to a unit, which adds up like a random walk.
  const margin = (2 * plain.period) / Math.sqrt(plain.samples);
  assertFunctions("firefox", sumStacks(firefox(JSON.parse(exported("firefox")), plain.period)), plain, margin);

  const [hottest] = plain.rows.filter(({ symbol }) => symbol !== null).sort((a, b) => b.period - a.period);
  if (hottest?.period > plain.period / 100 && /^[\w.:]+$/.test(hottest.symbol)) {
    const text = droidperf(file, "report", "--no-inline", "--sort", "symbol", "-g", "none").toString();
    const share = `${((100 * hottest.period) / plain.period).toFixed(2)}%`;
    assert.ok(
      text.split("\n").some((line) => line.includes(share) && line.includes(hottest.symbol)),
      `text: ${share}`,
    );
  }
}

for (const file of process.argv.slice(2)) {
  await check(file).catch((error) => {
    console.error(`${file}: ${error.stderr ?? error.message}`);
    process.exitCode = 1;
  });
}
