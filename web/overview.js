// The first page: whether the cluster is well, and if not, why.
"use strict";

{
    /** @typedef {"suspect" | "untested" | "unjudged" | "healthy"} Verdict */
    /** @typedef {{cluster: string | null, name: string, target: string, verdict: Verdict}} Graded */
    /**
     * @typedef {Record<Verdict, number> & {cluster: string | null, name: string,
     *     last?: string | null, why_unjudged?: string}} BenchmarkTally
     * @typedef {{open: Finding[], acknowledged: Finding[], pressing: number, imported: boolean,
     *     nodes: Graded[], benchmarks: BenchmarkTally[]}} Overview
     */

    /** @type {{verdict: Verdict, tone: Tone, meaning: string}[]} */
    const VERDICTS = [
        { verdict: "suspect", tone: "critical", meaning: "with a finding" },
        { verdict: "untested", tone: "warning", meaning: "a benchmark could not run" },
        { verdict: "unjudged", tone: "neutral", meaning: "too little evidence to say" },
        { verdict: "healthy", tone: "good", meaning: "tested, with no finding" },
    ];
    const STALE_S = 30 * 86400;

    /** @param {Overview} data */
    const nounOf = (data) => data.imported ? "target" : "node";
    /** @type {(data: Overview, verdict: Verdict) => Graded[]} */
    const nodesWith = (data, verdict) => data.nodes.filter((node) => node.verdict === verdict);

    /**
     * Only a cluster of which every node is known to be healthy is called so.
     * @param {Overview} data
     * @returns {[Tone, string]}
     */
    function judge(data) {
        const total = data.nodes.length;
        const all = counted(total, nounOf(data));
        const [suspect, untested, , healthy] = VERDICTS.map(({ verdict }) => nodesWith(data, verdict).length);
        const needs = (/** @type {number} */ count) => `${count === 1 ? "needs" : "need"} attention`;
        const unknown = total - healthy;
        const sick = data.open.some((found) => found.severity !== "info" && found.kind !== "untested");
        const tone = data.open.some((found) => found.severity === "critical") ? "critical" : "warning";
        const some = `${formatCount(suspect)} of ${all}`;
        const rest = untested ? `, and ${formatCount(untested)} could not be tested` : "";
        if (sick && suspect) return [tone, `${some} ${needs(suspect)}${rest}`];
        if (sick) return [tone, `${counted(data.pressing, "finding")} ${needs(data.pressing)}`];
        if (suspect) return ["warning", `Known faults on ${some}${rest}`];
        if (data.acknowledged.some((found) => !found.target && found.severity !== "info")) {
            return ["warning", "A whole group has a known fault"];
        }
        if (healthy === 0) return ["neutral", "No verdict yet"];
        if (unknown) {
            return [data.pressing ? "warning" : "neutral",
                `No fault found, but no verdict on ${formatCount(unknown)} of ${all}`];
        }
        return ["good", total === 1 ? `${data.nodes[0].name} is healthy` : `All ${all} are healthy`];
    }

    /** @param {Overview} data */
    function banner(data) {
        const [tone, title] = judge(data);
        const clusters = [...new Set(data.benchmarks.map(({ cluster }) => cluster))].filter(Boolean);
        const last = data.benchmarks.map((row) => row.last ?? "").sort().at(-1);
        const age_s = last ? (Date.parse(report.made) - Date.parse(last)) / 1000 : 0;
        const why = !data.nodes.some((node) => node.verdict !== "unjudged") &&
            data.benchmarks.find((row) => row.why_unjudged)?.why_unjudged;
        return el("header", { class: `overall ${tone}` }, el("div", {},
            el("h1", { tabindex: -1 }, title),
            el("p", { class: "muted" }, [
                clusters.join(", "), counted(data.benchmarks.length, "benchmark"),
                last && `newest result ${formatTime(last)}`,
            ].filter(Boolean).join(" · ")),
            why && el("p", {}, `${capitalised(why)}.`),
            age_s > STALE_S && el("p", {}, badge("Old results", "warning"),
                ` The newest is ${formatDuration(age_s)} older than this report.`)));
    }

    /**
     * Findings that say the same of many targets, as when a whole rack is down, are one entry.
     * @param {Finding[]} findings
     */
    function gatherAlike(findings) {
        /** @type {Map<string, Finding[]>} */
        const groups = new Map();
        for (const found of findings) {
            const key = !found.ack && found.target && ["untested", "failed"].includes(found.kind)
                ? JSON.stringify([found.kind, found.cluster, found.summary,
                    found.kind === "failed" && found.benchmark])
                : found.id;
            groups.set(key, groups.get(key) ?? []);
            groups.get(key)?.push(found);
        }
        return [...groups.values()];
    }

    /** @param {Finding[]} alike */
    function entry(alike) {
        const [first] = alike;
        const { id, cluster, target, run } = first;
        const targets = [...new Set(alike.map((found) => found.target ?? ""))].sort(naturalOrder);
        const benchmarks = [...new Set(alike.map((found) => found.benchmark))].join(", ");
        const subject = targets.length > 1 ? counted(targets.length, "target")
            : target ? targetLink(cluster, target) : "The whole group";
        const names = el("p", { class: "names" });
        return el("li", { class: "finding" },
            el("div", {}, findingBadge(first)),
            el("div", {},
                el("h3", {}, subject, ` ${findingPhrase(first)} ${benchmarks}`),
                el("p", {}, first.summary, first.confirmed && " (confirmed)",
                    first.origin === "simulated" && !report.simulated && " (simulated)"),
                findingEvidence(first, true),
                targets.length > 1 &&
                    [names, addByPages(names, targets, (name) => targetLink(cluster, name), 24)]),
            el("div", { class: "onward" },
                pageLink("Details", "finding", id),
                run && hasPage("run", run) && runLink(run, "Run")));
    }

    /**
     * @param {string} title
     * @param {Finding[]} findings
     */
    function findingsCard(title, findings) {
        const list = el("ul", { class: "findings" });
        return findings.length > 0 &&
            card(title, list, addByPages(list, gatherAlike(findings), entry, 25));
    }

    /** @param {Overview} data */
    function nodesCard(data) {
        return card(`${capitalised(nounOf(data))}s`, facts(VERDICTS.map(({ verdict }) => {
            const nodes = nodesWith(data, verdict).sort((a, b) => naturalOrder(a.name, b.name));
            const names = el("div", { class: "names" });
            const link = (/** @type {Graded} */ { cluster, name, target }) =>
                pageLink(name, "target", cluster ?? "", target);
            const limit = nodes.some(({ name }) => name.length > 20) ? 12 : 60;
            return [capitalised(verdict),
                nodes.length > 0 && [names, addByPages(names, nodes, link, limit)]];
        })));
    }

    /** @param {Overview} data */
    function benchmarksCard(data) {
        /** @type {Column<BenchmarkTally>[]} */
        const columns = [
            { title: "Benchmark", value: (row) => row.name },
            ...VERDICTS.map(({ verdict }) => ({
                title: capitalised(verdict),
                value: (/** @type {BenchmarkTally} */ row) => row[verdict],
            })),
            { title: "Newest result", value: (row) => row.last, show: (row) => formatTime(row.last) },
        ];
        if (new Set(data.benchmarks.map((row) => row.cluster)).size > 1) {
            columns.unshift({ title: "Cluster", value: (row) => row.cluster });
        }
        if (data.benchmarks.some((row) => row.unjudged)) {
            columns.push({ title: "Why unjudged", value: (row) => row.unjudged ? row.why_unjudged : "" });
        }
        const rows = [...data.benchmarks].sort((a, b) => naturalOrder(a.name, b.name));
        return card(`${capitalised(nounOf(data))}s by benchmark`, table(columns, rows));
    }

    /** @param {Overview} data */
    function health(data) {
        const isNote = (/** @type {Finding} */ found) =>
            found.severity === "info" && found.kind !== "untested";
        return [
            banner(data),
            tiles(VERDICTS.map(({ verdict, tone, meaning }) => {
                const count = nodesWith(data, verdict).length;
                return {
                    label: capitalised(verdict), value: formatCount(count), note: meaning,
                    tone: count ? tone : "neutral",
                };
            })),
            findingsCard("Findings", data.open.filter((found) => !isNote(found))),
            findingsCard("Worth knowing", data.open.filter(isNote)),
            findingsCard("Acknowledged", data.acknowledged),
            benchmarksCard(data),
            nodesCard(data),
        ];
    }

    /** @param {Overview | undefined} data */
    function withoutChecks(data) {
        const others = [...views.values()].filter((view) => view.menu && view.route);
        return [
            heading("No verdict yet", data
                ? ["This workspace holds no results of ", el("code", {}, "rackdyno check"), " or ",
                    el("code", {}, "rackdyno import"), ", so it says nothing about health."]
                : "The findings could not be gathered."),
            others.length > 0 && card("In this report", el("ul", {},
                others.map((view) => el("li", {}, pageLink(view.menu, view.route))))),
        ];
    }

    function draw() {
        const data = report.sections.findings;
        return [
            data?.benchmarks.length || data?.open.length ? health(data) : withoutChecks(data),
            report.notes.length > 0 && card("Left out of this report",
                el("ul", {}, report.notes.map((note) => el("li", {}, capitalised(note))))),
        ];
    }

    addView({ route: "", menu: "Overview", order: 0, draw });
}
