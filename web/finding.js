// A page for each finding.
"use strict";

{
    /**
     * @param {{open: Finding[], acknowledged: Finding[]}} data
     * @param {string} id
     */
    function find({ open, acknowledged }, id) {
        const matches = (/** @type {Finding} */ finding) => finding.id === id;
        return open.find(matches) ?? acknowledged.find(matches);
    }

    /** @param {Finding} finding */
    function figures({ kind, metric, value, reference, unit, deviation_pct }) {
        const against = kind === "outlier" ? "Its peers"
            : kind === "expectation" ? "The limit" : "Before";
        return isMeasured(value) && tiles([
            { label: "Its result", value: formatQuantity(value, unit), note: metric },
            { label: against, value: formatQuantity(reference, unit) },
            { label: "Difference", value: formatPct(deviation_pct, true), note: "below 0 is worse" },
        ]);
    }

    /** @param {Finding} finding */
    function draw(finding) {
        const { id, cluster, target, run } = finding;
        const evidence = findingEvidence(finding).filter(Boolean);
        return [
            heading(findingTitle(finding), findingBadge(finding), " ", finding.summary),
            figures(finding),
            evidence.length > 0 && card("Evidence", evidence),
            el("div", { class: "columns" },
                card("Where and when", facts([
                    ["Target", target ? targetLink(cluster, target) : "the whole group"],
                    ["Run", run && runLink(run)],
                    ["Time", finding.time && formatTime(finding.time)],
                    ["Confirmed", finding.confirmed ? "yes, by a later run" : "no"],
                    ["Cluster", cluster],
                    ["Hardware", finding.hardware],
                    ["Setting", finding.setting !== "{}" && finding.setting],
                    ["Origin", finding.origin],
                ])),
                card("On the command line",
                    el("p", { class: "muted" }, "All that is known of it:"),
                    el("pre", {}, `rackdyno show ${id}`),
                    el("p", { class: "muted" },
                        finding.ack ? "To hear of it again:" : "To silence it while it is mended:"),
                    el("pre", {}, `rackdyno ack ${id} `,
                        finding.ack ? "--clear" : "--until 14d --reason TEXT"))),
        ];
    }

    addView({
        route: "finding", section: "findings",
        has: (data, id) => find(data, id) !== undefined,
        draw: (data, id) => draw(/** @type {Finding} */ (find(data, id))),
    });
}
