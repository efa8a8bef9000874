// Unpacks the recording that the page carries. src/export/page/ writes it, and the two must agree.

/**
 * @typedef {object} Fn A function.
 * @property {string} name
 * @property {string} shortName Without parameters.
 * @property {string} dso
 * @property {"user" | "user libc" | "java" | "kernel" | "marker"} kind A marker is no code: it stands for missing frames.
 * @property {boolean} isInlined Its Self is that of the function which it was inlined into.
 *
 * @typedef {object} Thread
 * @property {string} name
 * @property {string} process
 * @property {number} pid
 * @property {number} tid
 * @property {boolean} isIdle It only waits for work.
 *
 * @typedef {object} Tree Every call path, in preorder. Node 0 is the root, which is no function.
 * @property {Int32Array} fn
 * @property {Int32Array} parent
 * @property {Int32Array} end The first node that is not below this one.
 *
 * @typedef {object} Spike A stretch of time that stands out, in nanoseconds from the start.
 * @property {number} from
 * @property {number} to
 * @property {number} tid
 * @property {string} story Which thread was doing what.
 *
 * @typedef {object} EventFacts
 * @property {Spike[]} spikes The strongest few.
 * @property {string} name
 * @property {boolean} isTime Its periods are nanoseconds.
 * @property {boolean} isWallClock Each sample lasts for its period, and has a state.
 * @property {boolean} hasStacks
 * @property {number} unit What a stored period is multiplied by.
 *
 * @typedef {object} Samples Ordered by thread, then by time. Times are nanoseconds from the start.
 * @property {Float64Array} thread
 * @property {Float64Array} time
 * @property {Float64Array} period
 * @property {Float64Array} node
 * @property {Float64Array} state An index into STATES. Empty but for wall-clock, as is the next.
 * @property {Float64Array} waker An index into the wakers, of which the first is nobody.
 * @property {Float64Array} instruction Its number in the listings, or 0.
 * @property {Float64Array} job An index into the jobs, of which the first is none. Empty without binder calls.
 *
 * @typedef {EventFacts & Samples} PerfEvent
 *
 * @typedef {{name: string, isAsync: boolean, notes: string[]}} CallFacts
 *
 * @typedef {object} CallColumns The operations of one name, ordered by thread, then by start.
 * @property {Float64Array} thread
 * @property {Float64Array} start
 * @property {Float64Array} duration
 * @property {Float64Array} length The part of that which lies in the recording.
 * @property {Float64Array} fate An index into FATES.
 * @property {Float64Array} server One more than the thread that served a binder call, or 0.
 * @property {Float64Array} queued From its start until that thread had it.
 * @property {Float64Array} served
 *
 * @typedef {CallFacts & CallColumns} Calls
 *
 * @typedef {object} CauseFacts What a thread at the end of a chain of waits did.
 * @property {number} share In percent of the slow operations' time.
 * @property {string} text
 * @property {{text: string, tid: number}[]} chain
 * @property {number[][]} routes Each is threads, from an operation's own to the one that was the cause.
 *
 * @typedef {CauseFacts & {route: Float64Array, start: Float64Array, length: Float64Array}} Cause With its episodes.
 *
 * @typedef {{name: string, heading: string, causes: Cause[]}} Explanation
 *
 * @typedef {object} Listing A function's code.
 * @property {number} fn
 * @property {string} text One line for each row.
 * @property {number[]} instructions By row. A source line has 0.
 * @property {string[]} warnings
 * @property {({note: string | null, shares: number[]} | null)[]} blame By event; the shares go by row.
 *
 * @typedef {object} Description
 * @property {[string, string][]} facts
 * @property {number} start In seconds on the recording's clock.
 * @property {number} duration
 * @property {number} tick What a stored time is multiplied by.
 * @property {Thread[]} threads
 * @property {{name: string, tid: number | null}[]} wakers
 * @property {{client: string, method: string}[]} jobs The binder calls that were being served.
 * @property {string[]} alerts Deadlocks, full pools and backlogs.
 * @property {Listing[]} listings
 * @property {Record<number, string>} whyNoListing By function.
 *
 * @typedef {object} Stored The parts of the description that are stored in another form.
 * @property {string} functions A line for each, with tabs between its fields.
 * @property {EventFacts[]} events The page opens on the first.
 * @property {CallFacts[]} calls The one that costs most comes first.
 * @property {{name: string, heading: string, causes: CauseFacts[]}[]} explanations
 *
 * @typedef {{functions: Fn[], tree: Tree, events: PerfEvent[], calls: Calls[], explanations: Explanation[]}} Unpacked
 * @typedef {Description & Unpacked} Recording
 */

export const STATES = ["running", "runnable", "sleeping", "blocked", "unknown"];
export const FATES = ["returned", "open", "failed"];

/** Reads LEB128 numbers, and columns of them that start with their length. */
class Unpacker {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.position = 0;
  }

  number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.position++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  json() {
    const length = this.number();
    this.position += length;
    return JSON.parse(new TextDecoder().decode(this.bytes.subarray(this.position - length, this.position)));
  }

  /** @param {number} [unit] */
  column(unit = 1) {
    const values = new Float64Array(this.number());
    for (let index = 0; index < values.length; index++) values[index] = this.number() * unit;
    return values;
  }
}

/**
 * Each time is stored as its distance from the end of the one before, with the sign in the lowest bit.
 * @param {Float64Array} distances
 * @param {number} tick
 * @param {Float64Array | null} lengths
 */
function toTimes(distances, tick, lengths) {
  let previousEnd = 0;
  return distances.map((distance, index) => {
    const ticks = distance % 2 === 0 ? distance / 2 : -(distance + 1) / 2;
    const time = previousEnd + ticks * tick;
    previousEnd = lengths ? time + lengths[index] : time;
    return time;
  });
}

/**
 * @param {Unpacker} unpacker
 * @returns {Tree}
 */
function unpackTree(unpacker) {
  const fn = Int32Array.from(unpacker.column());
  const stepsUp = unpacker.column();
  const parent = new Int32Array(fn.length);
  const end = new Int32Array(fn.length).fill(fn.length);
  for (let node = 1; node < fn.length; node++) {
    let open = node - 1;
    for (let step = 0; step < stepsUp[node]; step++) {
      end[open] = node;
      open = parent[open];
    }
    parent[node] = open;
  }
  fn[0] = -1;
  return { fn, parent, end };
}

/**
 * @param {Unpacker} unpacker
 * @param {EventFacts} facts
 * @param {number} tick
 * @returns {PerfEvent}
 */
function unpackEvent(unpacker, facts, tick) {
  const thread = unpacker.column();
  const period = unpacker.column(facts.unit);
  const time = toTimes(unpacker.column(), tick, facts.isWallClock ? period : null);
  const node = unpacker.column();
  const state = unpacker.column();
  const waker = unpacker.column();
  const instruction = unpacker.column();
  const job = unpacker.column();
  return { ...facts, thread, period, time, node, state, waker, instruction, job };
}

/**
 * @param {Unpacker} unpacker
 * @param {CallFacts} facts
 * @param {number} tick
 * @returns {Calls}
 */
function unpackCalls(unpacker, facts, tick) {
  const thread = unpacker.column();
  const duration = unpacker.column();
  const length = unpacker.column();
  const start = toTimes(unpacker.column(), tick, null);
  const fate = unpacker.column();
  const server = unpacker.column();
  const queued = unpacker.column();
  const served = unpacker.column();
  return { ...facts, thread, duration, length, start, fate, server, queued, served };
}

/**
 * @param {Unpacker} unpacker
 * @param {CauseFacts} facts
 * @param {number} tick
 * @returns {Cause}
 */
function unpackCause(unpacker, facts, tick) {
  const route = unpacker.column();
  const length = unpacker.column(tick);
  return { ...facts, route, length, start: toTimes(unpacker.column(), tick, length) };
}

/**
 * @param {string} line
 * @returns {Fn}
 */
function parseFunction(line) {
  const [name, shortName, dso, kind, inlined] = line.split("\t");
  return { name, shortName, dso, kind: /** @type {Fn["kind"]} */ (kind), isInlined: Boolean(inlined) };
}

/**
 * @param {string} base64 Of gzip.
 * @returns {Promise<Recording>}
 */
export async function unpackRecording(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const unpacker = new Unpacker(new Uint8Array(await new Response(stream).arrayBuffer()));

  /** @type {Description & Stored} */
  const description = unpacker.json();
  const functions = description.functions === "" ? [] : description.functions.split("\n").map(parseFunction);
  const tree = unpackTree(unpacker);
  const events = description.events.map((facts) => unpackEvent(unpacker, facts, description.tick));
  const calls = description.calls.map((facts) => unpackCalls(unpacker, facts, description.tick));
  const explanations = description.explanations.map((explanation) => {
    return { ...explanation, causes: explanation.causes.map((it) => unpackCause(unpacker, it, description.tick)) };
  });
  return { ...description, functions, tree, events, calls, explanations };
}
