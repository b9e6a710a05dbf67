// Numbers, units and times as text. What is missing is a dash, never 0.
"use strict";

/** @typedef {number | null | undefined} Measured */

const MISSING = "–";
const MINUS = "−";
/** @type {Map<number, Intl.NumberFormat>} */
const numberFormats = new Map();
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @param {Measured} value
 * @returns {value is number}
 */
function isMeasured(value) {
    return Number.isFinite(value);
}

/**
 * With `digits` significant digits, or all of its whole part if that is longer.
 * @param {Measured} value
 */
function formatNumber(value, digits = 4) {
    if (!isMeasured(value)) return MISSING;
    const size = Math.abs(value);
    if (size !== 0 && (size < 1e-6 || size >= 1e15)) {
        return value.toExponential(digits - 1).replaceAll("-", MINUS);
    }
    const places = size === 0 ? 0 : Math.max(0, digits - 1 - Math.floor(Math.log10(size)));
    const format = numberFormats.get(places) ??
        new Intl.NumberFormat("en", { maximumFractionDigits: places });
    numberFormats.set(places, format);
    return (value < 0 ? MINUS : "") + format.format(size);
}

/** @param {Measured} count */
function formatCount(count) {
    return formatNumber(count, 1);
}

/**
 * "1 node", "1,200 nodes".
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun, plural = `${noun}s`) {
    return `${formatCount(count)} ${count === 1 ? noun : plural}`;
}

/**
 * @param {Measured} value
 * @param {string | null | undefined} unit
 */
function formatQuantity(value, unit, digits = 4) {
    const number = formatNumber(value, digits);
    return isMeasured(value) && unit ? `${number}\u00a0${unit}` : number;
}

/**
 * "12.3 %", or with `signed` "+12.3 %".
 * @param {Measured} pct
 */
function formatPct(pct, signed = false) {
    if (!isMeasured(pct)) return MISSING;
    const size = Math.abs(pct).toFixed(1);
    const sign = size === "0.0" ? "" : pct < 0 ? MINUS : signed ? "+" : "";
    return `${sign}${size}\u00a0%`;
}

/**
 * "2031-04-05 03:00 UTC", from RFC 3339 or milliseconds.
 * @param {string | Measured} time
 */
function formatTime(time, seconds = false) {
    const date = new Date(time ?? NaN);
    if (Number.isNaN(date.getTime())) return MISSING;
    return `${date.toISOString().slice(0, seconds ? 19 : 16).replace("T", " ")} UTC`;
}

/** @param {string | Measured} time */
function formatDate(time) {
    return formatTime(time).slice(0, 10);
}

/** @param {Measured} seconds */
function formatDuration(seconds) {
    if (!isMeasured(seconds)) return MISSING;
    if (seconds < 1) return formatQuantity(seconds * 1000, "ms", 3);
    if (seconds < 120) return formatQuantity(seconds, "s", 3);
    if (seconds < 7200) return formatQuantity(seconds / 60, "min", 3);
    if (seconds < 172800) return formatQuantity(seconds / 3600, "h", 3);
    return formatQuantity(seconds / 86400, "days", 2);
}

/**
 * "Power (W)".
 * @param {string} name
 * @param {string | null | undefined} unit
 */
function withUnit(name, unit) {
    return unit ? `${name} (${unit})` : name;
}

/**
 * "n1+n2", or for a large group "n1+…+n400 (400 nodes)", which still fits a table's cell.
 * @param {string} target
 */
function formatTarget(target) {
    const nodes = target.split("+");
    return nodes.length > 4
        ? `${nodes[0]}+…+${nodes.at(-1)} (${counted(nodes.length, "node")})` : target;
}

/** @param {string} text */
function capitalised(text) {
    return text.charAt(0).toUpperCase() + text.slice(1);
}
