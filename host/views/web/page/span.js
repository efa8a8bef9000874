// Stretches of time, in nanoseconds from the recording's start.

import { SECOND } from "./format.js";

/** @typedef {{from: number, to: number}} Span */

/**
 * @param {string} text As the view keeps it.
 * @returns {Span | null}
 */
export function parseSpan(text) {
  const [from, to] = text.split(",").map((seconds) => Math.round(Number.parseFloat(seconds) * SECOND));
  return Number.isFinite(from) && Number.isFinite(to) && from < to ? { from, to } : null;
}

/** @param {Span} span */
export function spanText(span) {
  return [span.from, span.to].map((time) => Math.round(time) / SECOND).join(",");
}

/**
 * @param {Span} span
 * @param {number} from
 * @param {number} to
 */
export function overlap(span, from, to) {
  return Math.max(0, Math.min(span.to, to) - Math.max(span.from, from));
}

/**
 * The span with as much again on either side, as far as the recording goes.
 * @param {Span} span
 * @param {number} duration
 */
export function withMargin(span, duration) {
  const length = span.to - span.from;
  return { from: Math.max(0, span.from - length), to: Math.min(duration, span.to + length) };
}

/**
 * The first of `spans`, which are in order and apart, that ends at or after `time`.
 * @param {Span[]} spans
 * @param {number} time
 */
export function firstEndingAfter(spans, time) {
  let low = 0;
  let high = spans.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle].to < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The same times, in order and apart, and no further than `bounds`.
 * @param {Span[]} spans
 * @param {Span} bounds
 */
export function merged(spans, bounds) {
  /** @type {Span[]} */
  const result = [];
  for (const span of [...spans].sort((a, b) => a.from - b.from)) {
    const from = Math.max(bounds.from, span.from);
    const to = Math.min(bounds.to, span.to);
    const last = result.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else if (from <= to) result.push({ from, to });
  }
  return result;
}
