// Numbers and names, as people read them.

/** @import { PerfEvent, Thread } from "./data.js" */

export const SECOND = 1e9;

const TIME_UNITS = [
  { name: "s", size: SECOND },
  { name: "ms", size: 1e6 },
  { name: "µs", size: 1e3 },
];
const WITH_COMMAS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @param {number} count */
export function formatCount(count) {
  return WITH_COMMAS.format(count);
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  const unit = TIME_UNITS.find(({ size }) => nanoseconds >= size) ?? { name: "ns", size: 1 };
  return `${THREE_DIGITS.format(nanoseconds / unit.size)} ${unit.name}`;
}

/**
 * @param {PerfEvent} event
 * @param {number} period
 */
export function formatAmount(event, period) {
  return event.isTime ? formatDuration(period) : formatCount(period);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return whole === 0 ? 0 : (100 * part) / whole;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  return `${percent(part, whole).toFixed(2)}%`;
}

/** @param {Pick<Thread, "name" | "tid">} thread */
export function formatThread({ name, tid }) {
  // A name that reads from right to left would take the number with it, unless it is isolated.
  return /^[ -~]*$/.test(name) ? `${name} (${tid})` : `\u2068${name}\u2069 (${tid})`;
}

/** @param {string} path */
export function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
