// What the views of sweeps, racks, Green500 sheets and trials share.
"use strict";

/**
 * @template Answer
 * @typedef {{name?: string, saved?: string, source?: string | null, answer: Answer}} Saved
 */

/**
 * Links to a view's pages, if it has several.
 * @param {string} view
 * @param {{key: string, label: string}[]} pages
 * @param {string} current
 */
function pageTabs(view, pages, current) {
    return pages.length > 1 && el("p", { class: "page-tabs" }, pages.map(({ key, label }) =>
        el("a", { href: route(view, key), "aria-current": key === current && "page" }, label)));
}

/** @param {Saved<unknown>} entry */
function savedOrigin({ saved, source }) {
    return saved ? `Saved ${formatTime(saved)}${source ? `, from ${source}` : ""}.` : null;
}

/**
 * A clause of a command's answer as a sentence.
 * @param {string} clause
 */
function asSentence(clause) {
    const text = /^[a-z]+[ ,:]/.test(clause) ? capitalised(clause) : clause;
    return /[.!?]$/.test(text) ? text : `${text}.`;
}

/**
 * @param {string[] | undefined} clauses
 * @param {"warning" | "info"} tone
 */
function remarkList(clauses = [], tone, limit = 20) {
    const list = el("ul", { class: "remarks" });
    const line = (/** @type {string} */ text) => el("li", {},
        badge(tone === "info" ? "Note" : "Warning", tone), el("span", {}, asSentence(text)));
    return clauses.length > 0 && [list, addByPages(list, clauses, line, limit)];
}

/**
 * It belongs beside the figures that it casts doubt on.
 * @param {{warnings?: string[]}} answer
 */
function warningsCard({ warnings }) {
    const list = remarkList(warnings, "warning", 3);
    return list && card(null, list);
}

/** @param {{notes?: string[]}} answer */
function notesCard({ notes }) {
    const list = remarkList(notes, "info");
    return list && card("Notes", list);
}

/**
 * The unit in which powers up to `largest_w` read well.
 * @param {Measured} largest_w
 */
function powerUnit(largest_w) {
    const size = largest_w ?? 0;
    const [unit, watts] = size >= 1e7 ? ["MW", 1e6] : size >= 1e4 ? ["kW", 1e3] : ["W", 1];
    return { unit, of: (/** @type {Measured} */ w) => isMeasured(w) ? w / watts : null };
}

/** @param {Measured} power_w */
function formatPower(power_w, digits = 4) {
    const { unit, of } = powerUnit(power_w);
    return formatQuantity(of(power_w), unit, digits);
}

/**
 * Rounded down, so that only the whole reads 100 %.
 * @param {Measured} share
 */
function formatCoverage(share) {
    if (!isMeasured(share)) return MISSING;
    return formatQuantity(share < 1 ? Math.min(Math.floor(share * 1e3 + 1e-6), 999) / 10 : 100,
        "%");
}

/**
 * A series of upright intervals, each [x, low, high]. Those with an unknown end are left out.
 * @param {Measured[][]} intervals
 * @param {string} colour
 * @returns {any}
 */
function intervalSeries(intervals, colour, name = "", shift_px = 0) {
    return {
        type: "custom", name, silent: true, encode: { x: 0, y: [1, 2] }, z: 1,
        data: intervals.filter((interval) => interval.every(isMeasured)),
        /** @type {(_: unknown, api: any) => object} */
        renderItem: (_, api) => {
            const [[middle, low], [, high]] =
                [1, 2].map((i) => api.coord([api.value(0), api.value(i)]));
            const x = middle + shift_px;
            const lines = [[x, low, x, high], [x - 3, low, x + 3, low], [x - 3, high, x + 3, high]];
            return {
                type: "group",
                children: lines.map(([x1, y1, x2, y2]) =>
                    ({ type: "line", shape: { x1, y1, x2, y2 },
                        style: { stroke: colour, lineWidth: 1.2 } })),
            };
        },
    };
}

/**
 * Options that put a legend of the named series below the x axis.
 * @param {({name?: string, type: string, symbol?: string} & Record<string, unknown>)[]} series
 * @returns {any}
 */
function legendBelow(series) {
    const named = new Map(series.filter(({ name, type }) => name && type !== "custom")
        .map(({ name, symbol }) => [name, symbol]));
    // A line without symbols gets none in the legend either.
    const data = [...named].map(([name, symbol]) =>
        symbol === "none" ? { name, itemStyle: { opacity: 0 } } : { name });
    return {
        series,
        legend: { type: "scroll", bottom: 0, data, itemGap: 16, itemWidth: 18, itemHeight: 11 },
        grid: { left: 12, right: 24, top: 40, bottom: 58, containLabel: true },
    };
}
