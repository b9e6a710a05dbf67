// What is on every page: the menu, the theme and the labels. It draws the view of the address.
"use strict";

{
    const root = document.documentElement;
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    const main = el("main");
    const menu = el("nav", { "aria-label": "Views" });
    const themeButton = el("button", { type: "button", id: "theme", onclick: switchTheme });
    /** @type {boolean | null} */
    let chosenDark = null;
    let printing = false;
    /** @type {HTMLDetailsElement[]} */
    let unfolded = [];
    const simulated = report.simulated || report.sections.findings?.simulated;

    function addressParts() {
        try {
            return location.hash.replace(/^#\/?/, "").split("/").map(decodeURIComponent);
        } catch {
            return [location.hash];
        }
    }

    /**
     * @param {string} name
     * @param {string[]} parts
     */
    function drawView(name, parts) {
        const view = views.get(name);
        if (view && hasPage(name, ...parts)) return view.draw(dataOf(view), ...parts);
        return heading("Not in this report",
            "It holds no such page. ", pageLink("Go to the overview", ""), ".");
    }

    function draw() {
        const [name, ...parts] = addressParts();
        root.dataset.theme = !printing && (chosenDark ?? prefersDark.matches) ? "dark" : "light";
        themeButton.textContent = root.dataset.theme === "dark" ? "Light theme" : "Dark theme";
        fill(menu, [...views.values()]
            .filter((view) => view.menu)
            .sort((a, b) => (a.order ?? 0) - (b.order ?? 0))
            .map((view) => el("a",
                { href: route(view.route), "aria-current": view.route === name && "page" },
                view.menu)));
        try {
            fill(main, drawView(name, parts));
            drawPlots();
        } catch (error) {
            console.error(error);
            fill(main, heading("This page cannot be drawn", String(error)));
        }
        document.title = [simulated && "Simulated", main.querySelector("h1")?.textContent,
            "rackdyno"].filter(Boolean).join(" · ");
        root.dataset.drawn = location.hash || "#/";
    }

    function switchTheme() {
        chosenDark = root.dataset.theme !== "dark";
        draw();
    }

    function focusTitle() {
        main.querySelector("h1")?.focus({ preventScroll: true });
    }

    /** @param {boolean} starts */
    function print(starts) {
        printing = starts;
        root.classList.toggle("printing", starts);
        // A light page is left as it is, with whatever the reader has picked and sorted.
        if (chosenDark ?? prefersDark.matches) draw();
        if (starts) showShortListsWhole(main);
        drawPlots();
        if (starts) unfolded = [...main.querySelectorAll("details")].filter(({ open }) => !open);
        for (const details of unfolded) details.open = starts;
    }

    function start() {
        if (simulated) root.style.setProperty("--page-label", '"Simulated data"');
        document.body.prepend(
            el("button", { type: "button", class: "skip", onclick: focusTitle }, "Skip the menu"),
            el("header", { class: "top" },
                simulated && el("p", { class: "simulated", role: "note" },
                    el("strong", {}, "Simulated data. "), report.simulated
                        ? "No real machine was measured." : "Some results were not measured."),
                el("div", { class: "bar" },
                    el("a", { class: "brand", href: "#/" }, "rackdyno"), menu, themeButton)),
            main,
            el("footer", { class: "muted" },
                `Written ${formatTime(report.made)} by rackdyno ${report.version}. `,
                report.simulated && "The data is simulated. ",
                "Charts by Apache ECharts."));
        addEventListener("hashchange", () => {
            draw();
            scrollTo(0, 0);
            focusTitle();
        });
        addEventListener("beforeprint", () => print(true));
        addEventListener("afterprint", () => print(false));
        prefersDark.addEventListener("change", () => {
            if (!printing) draw();
        });
        draw();
    }

    addEventListener("DOMContentLoaded", start);
}
