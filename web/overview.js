// The first page.
"use strict";

addView({
    route: "", menu: "Overview", order: 0,
    draw: () => [
        heading("Overview"),
        card("Findings", table([
            { title: "Target", value: (found) => found.target },
            { title: "Benchmark", value: (found) => found.benchmark },
            { title: "Finding", value: (found) => found.summary },
        ], report.sections.findings.open)),
        report.notes.map((note) => el("p", {}, note)),
    ],
});
