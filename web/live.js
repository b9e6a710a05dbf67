// On a page that `serve` made: says whether it is up to date, and reloads it when it is not.
"use strict";

{
    const POLL_MS = 3000;
    /** A reload forgets what the reader has picked and sorted, so it waits until they have left. */
    const LEFT_ALONE_MS = 5 * 60 * 1000;
    const status = el("span", { id: "live", role: "status" });
    let touched = -Infinity;
    let shown = "";

    /** @param {"live" | "old" | "lost"} state */
    function show(state) {
        if (state === shown) return;
        shown = state;
        fill(status,
            state === "live" && badge("Live", "neutral"),
            state === "lost" && badge(`Not live: as of ${formatTime(report.made)}`, "warning"),
            state === "old"
                && el("button", { type: "button", onclick: () => location.reload() }, "Update"));
    }

    /** The version of the server's page, or null if it has none or does not answer. */
    async function newestVersion() {
        try {
            const answer = await fetch("version", { signal: AbortSignal.timeout(10 * POLL_MS) });
            return answer.ok ? await answer.text() : null;
        } catch {
            return null;
        }
    }

    async function poll() {
        const newest = await newestVersion();
        show(newest === null ? "lost" : newest === report.live ? "live" : "old");
        if (shown === "old" && !document.hidden && performance.now() - touched > LEFT_ALONE_MS)
            location.reload();
        setTimeout(poll, POLL_MS);
    }

    function start() {
        document.getElementById("theme")?.before(status);
        for (const event of ["pointerdown", "keydown", "wheel"])
            addEventListener(event, () => touched = performance.now(), { passive: true });
        show("live");
        setTimeout(poll, POLL_MS);
    }

    if (report.live) addEventListener("DOMContentLoaded", start);
}
