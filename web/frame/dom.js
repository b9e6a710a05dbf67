// Building the page. Text only ever goes in as text: nothing here parses HTML.
"use strict";

/** @typedef {Node | string | number | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */

/**
 * @param {Element} parent
 * @param {Child} child
 */
function addChild(parent, child) {
    if (Array.isArray(child)) {
        for (const item of child) addChild(parent, item);
    } else if (child !== null && child !== undefined && child !== false) {
        parent.append(child instanceof Node ? child : String(child));
    }
}

/**
 * Replaces all that an element holds.
 * @param {Element} parent
 * @param {Children} children
 */
function fill(parent, ...children) {
    parent.replaceChildren();
    addChild(parent, children);
}

/**
 * An element. An attribute that is a function listens to the event of its name ("onclick"), and
 * one that is null, undefined or false is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | EventListener>} attributes
 * @param {Children} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function el(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") element.addEventListener(name.slice(2), value);
        else if (value === true) element.setAttribute(name, "");
        else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
    }
    addChild(element, children);
    return element;
}

/**
 * A view's title, and a sentence or two below it.
 * @param {string} title
 * @param {Children} lead
 */
function heading(title, ...lead) {
    return el("header", { class: "heading" },
        el("h1", { tabindex: -1 }, title), lead.length > 0 && el("p", { class: "muted" }, lead));
}

/**
 * @param {string | null} title
 * @param {Children} children
 */
function card(title, ...children) {
    return el("section", { class: "card" }, title !== null && el("h2", {}, title), children);
}

/** @typedef {"good" | "warning" | "critical" | "info" | "neutral"} Tone */

/**
 * A word with a colour, and a sign that says the same without it.
 * @param {string} text
 * @param {Tone} tone
 */
function badge(text, tone = "neutral") {
    return el("span", { class: `badge ${tone}` }, text);
}

/**
 * Names and values. Those with no value are left out.
 * @param {[string, Child][]} pairs
 */
function facts(pairs) {
    return el("dl", { class: "facts" }, pairs
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

/**
 * A row of large figures.
 * @param {{label: string, value: Child, note?: Child, tone?: Tone}[]} items
 */
function tiles(items) {
    return el("div", { class: "tiles" }, items.map(({ label, value, note, tone }) =>
        el("div", { class: `tile ${tone ?? ""}` },
            el("div", { class: "label" }, label),
            // A unit may go to the next line, rather than be cut in two.
            el("div", { class: "value" },
                typeof value === "string" ? value.replaceAll("\u00a0", " ") : value),
            note && el("div", { class: "muted" }, note))));
}

/**
 * A labelled drop-down list. It calls back with the index of the choice.
 * @param {string} label
 * @param {string[]} choices
 * @param {(index: number) => void} onChange
 */
function picker(label, choices, onChange, chosen = 0) {
    const list = el("select", { onchange: () => onChange(list.selectedIndex) },
        choices.map((choice, i) => el("option", { selected: i === chosen }, choice)));
    return el("label", { class: "picker" }, label, list);
}

/** @type {WeakMap<Element, () => void>} */
const shortLists = new WeakMap();

/**
 * A list that shows its first `limit` items, and a button for more. A few more are just shown.
 * @template Item
 * @param {Element} parent what the items are added to
 * @param {Item[]} items
 * @param {(item: Item) => Child} draw
 * @param {number} limit
 * @returns {HTMLElement} the line with the button, which hides itself at the end
 */
function addByPages(parent, items, draw, limit) {
    const MOST_PRINTED = 60;
    let shown = 0;
    const count = el("span", { class: "muted" });
    const show = (/** @type {number} */ more) => {
        addChild(parent, items.slice(shown, shown + more).map(draw));
        shown = Math.min(items.length, shown + more);
        count.textContent = `${formatCount(shown)} of ${formatCount(items.length)} are shown.`;
        line.hidden = shown === items.length;
    };
    // The button may go, and the keyboard would lose its place with it.
    const showMore = () => {
        const last = parent.lastElementChild;
        show(Math.max(limit, 500));
        const first = last?.nextElementSibling;
        if (!(first instanceof HTMLElement)) return;
        if (first.tabIndex < 0) first.tabIndex = -1;
        first.focus({ preventScroll: true });
    };
    const line = el("p", { class: "more" }, count,
        el("button", { type: "button", onclick: showMore }, "Show more"));
    show(items.length <= limit * 4 / 3 ? items.length : limit);
    if (items.length <= MOST_PRINTED) shortLists.set(line, () => show(items.length));
    return line;
}

/**
 * Paper has no button for more.
 * @param {Element} within
 */
function showShortListsWhole(within) {
    for (const line of within.querySelectorAll(".more")) shortLists.get(line)?.();
}
