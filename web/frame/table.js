// Tables that sort by any column, and show a long list a page at a time.
"use strict";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | Measured} value what it sorts by, and shows unless it has `show`
 * @property {(row: Row) => Child} [show]
 * @property {string | null} [unit] goes in the heading
 */

/**
 * Missing values come last in either direction.
 * @param {string | Measured} a
 * @param {string | Measured} b
 * @param {number} direction
 */
function compareCells(a, b, direction) {
    const [lacksA, lacksB] = [a, b].map((cell) => typeof cell !== "string" && !isMeasured(cell));
    if (lacksA || lacksB) return Number(lacksA) - Number(lacksB);
    if (typeof a === "number" && typeof b === "number") return direction * (a - b);
    return direction * naturalOrder(String(a), String(b));
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {{caption?: string, limit?: number}} options
 */
function table(columns, rows, { caption, limit = 50 } = {}) {
    const classes = columns.map((column) =>
        rows.some((row) => typeof column.value(row) === "number") ? "number" : null);
    const body = el("tbody");
    const foot = el("div");
    const drawRow = (/** @type {Row} */ row) => el("tr", {}, columns.map((column, i) => {
        const value = column.value(row);
        return el("td", { class: classes[i] },
            column.show ? column.show(row) : typeof value === "string" ? value : formatNumber(value));
    }));
    const draw = (/** @type {Row[]} */ ordered) => {
        body.replaceChildren();
        fill(foot, addByPages(body, ordered, drawRow, limit));
    };
    const sortBy = (/** @type {number} */ i) => {
        const direction = heads[i].getAttribute("aria-sort") === "ascending" ? -1 : 1;
        for (const head of heads) head.removeAttribute("aria-sort");
        heads[i].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
        const { value } = columns[i];
        draw([...rows].sort((a, b) => compareCells(value(a), value(b), direction)));
    };
    const heads = columns.map(({ title, unit }, i) => el("th", { scope: "col", class: classes[i] },
        rows.length > 2 && title
            ? el("button", { type: "button", onclick: () => sortBy(i) }, withUnit(title, unit))
            : withUnit(title, unit)));
    draw(rows);
    return el("div", { class: "table" },
        el("table", {}, caption && el("caption", {}, caption),
            el("thead", {}, el("tr", {}, heads)), body),
        foot);
}
