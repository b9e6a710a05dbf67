// Charts: ECharts in the page's colours, with units on the axes and tooltips that are only text.
"use strict";

/** @typedef {import("echarts").EChartsOption} ChartOption */

/** @type {Map<Element, {chart?: import("echarts").ECharts, draw: () => void}>} */
const plots = new Map();
const plotSizes = new ResizeObserver((entries) => {
    for (const { target } of entries) plots.get(target)?.draw();
    dropLostPlots();
});

/** The colours of the theme that is on. Ask while drawing: a change of theme draws again. */
function colours() {
    const style = getComputedStyle(document.documentElement);
    const get = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
    return {
        text: get("text"), muted: get("muted"), line: get("line"), surface: get("surface"),
        accent: get("accent"), good: get("good"), warning: get("warning"),
        critical: get("critical"), neutral: get("neutral"),
        /** For categories. They stay apart for colour-blind readers. */
        series: get("series").split(/\s+/),
    };
}

function chartTheme() {
    const { text, muted, line, surface, series } = colours();
    const axisStyle = {
        axisLine: { lineStyle: { color: muted } },
        axisTick: { lineStyle: { color: muted } },
        axisLabel: { color: muted, hideOverlap: true },
        nameTextStyle: { color: text },
        splitLine: { lineStyle: { color: line } },
    };
    return {
        color: series,
        textStyle: { color: text, fontFamily: getComputedStyle(document.body).fontFamily },
        legend: {
            textStyle: { color: text }, inactiveColor: line, pageTextStyle: { color: text },
            pageIconColor: text, pageIconInactiveColor: line,
        },
        visualMap: { textStyle: { color: text } },
        tooltip: { backgroundColor: surface, borderColor: line, textStyle: { color: text } },
        markLine: { label: { color: text } },
        valueAxis: axisStyle,
        logAxis: axisStyle,
        timeAxis: axisStyle,
        categoryAxis: { ...axisStyle, splitLine: { show: false } },
    };
}

/**
 * An axis of numbers, named with its unit. It need not start at 0, unless `more` says `scale: false`.
 * @param {string} name
 * @param {string | null | undefined} unit
 * @param {object} more
 * @returns {any}
 */
function xAxis(name, unit, more = {}) {
    return {
        type: "value", scale: true, name: withUnit(name, unit), nameLocation: "middle",
        nameGap: 30, axisLine: { onZero: false }, ...more,
    };
}

/**
 * As xAxis(). Its name stands above it, where no label can run into it.
 * @param {string} name
 * @param {string | null | undefined} unit
 * @param {Record<string, unknown>} more
 * @returns {any}
 */
function yAxis(name, unit, more = {}) {
    const align = more.position === "right" ? "right" : "left";
    return {
        ...xAxis(name, unit), nameLocation: "end", nameGap: 14, nameTextStyle: { align }, ...more,
    };
}

/** An x axis of milliseconds since 1970. */
function timeAxis(more = {}) {
    return xAxis("Time", "UTC", { type: "time", ...more });
}

/**
 * @typedef {object} ChartSpec
 * @property {string} label says what it shows, for those who cannot see it
 * @property {ChartOption} option
 * @property {number} [height] in pixels
 * @property {(point: any) => Child[]} [tip] the lines of the tooltip, the title first
 * @property {(point: any) => string | null | undefined} [link] the route that a click opens
 */

/**
 * A chart, which is drawn once it is in the page and released once it has left it.
 * @param {ChartSpec} spec
 */
function chart({ label, option, height = 320, tip, link }) {
    const plot = el("div", { class: "plot", role: "img", "aria-label": label });
    plot.style.height = `${height}px`;
    // ECharts would take a string from a formatter as HTML, so it only ever gets an element.
    const tooltip = tip && {
        confine: true, transitionDuration: 0, ...option.tooltip,
        formatter: (/** @type {unknown} */ point) =>
            el("div", { class: "tip" }, tip(point).map((line) => line && el("div", {}, line))),
    };
    const draw = () => {
        const entry = plots.get(plot);
        if (!entry || plot.clientWidth === 0) return;
        if (entry.chart) {
            if (entry.chart.getWidth() === plot.clientWidth) return;
            entry.chart.resize();
            // It would paint at the next frame, which a printer does not wait for.
            entry.chart.getZr().flush();
            return;
        }
        entry.chart = echarts.init(plot, chartTheme());
        entry.chart.setOption({
            animation: false, useUTC: true,
            grid: { left: 12, right: 24, top: 44, bottom: 30, containLabel: true },
            ...option, tooltip,
        });
        entry.chart.on("click", (point) => {
            const route = link?.(point);
            if (route) location.hash = route;
        });
    };
    plots.set(plot, { draw });
    plotSizes.observe(plot);
    return plot;
}

function dropLostPlots() {
    for (const [plot, entry] of plots) {
        if (plot.isConnected) continue;
        entry.chart?.dispose();
        plotSizes.unobserve(plot);
        plots.delete(plot);
    }
}

/** Draws now what would be drawn at the next frame. */
function drawPlots() {
    dropLostPlots();
    for (const entry of plots.values()) entry.draw();
}
