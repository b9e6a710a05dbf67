// The report's data, the views that draw it, and the links between them.
"use strict";

/**
 * @type {{version: string, made: string, simulated: boolean, notes: string[],
 *         live: string | null, sections: Record<string, any>}}
 */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * @typedef {object} View
 * @property {string} route the first part of its address: "fleet" for #/fleet
 * @property {string} [section] the key of its data; without that data the view is left out
 * @property {string} [menu] its name in the menu, if it is there
 * @property {number} [order] its place in the menu
 * @property {(data: any, ...parts: string[]) => boolean} [has] whether there is such a page
 * @property {(data: any, ...parts: string[]) => Child} draw
 */

/** @type {Map<string, View>} */
const views = new Map();

/** @param {View} view */
function addView(view) {
    if (!view.section || report.sections[view.section]) views.set(view.route, view);
}

/** @param {View} view */
function dataOf(view) {
    return view.section && report.sections[view.section];
}

/**
 * The address of a page: route("target", cluster, name).
 * @param {string[]} parts
 */
function route(...parts) {
    return `#/${parts.map(encodeURIComponent).join("/")}`;
}

/**
 * @param {string} name
 * @param {string[]} parts
 */
function hasPage(name, ...parts) {
    const view = views.get(name);
    return view !== undefined && (view.has?.(dataOf(view), ...parts) ?? true);
}

/**
 * A link to a page, or just the text if the report does not hold that page.
 * @param {Child} text
 * @param {string} name
 * @param {string[]} parts
 */
function pageLink(text, name, ...parts) {
    return hasPage(name, ...parts)
        ? el("a", { href: route(name, ...parts) }, text)
        : el("span", {}, text);
}

/**
 * @param {string | null} cluster
 * @param {string} name
 */
function targetLink(cluster, name) {
    return pageLink(formatTarget(name), "target", cluster ?? "", name);
}

/**
 * @param {string} id
 * @param {Child} text
 */
function runLink(id, text = id) {
    return pageLink(text, "run", id);
}
