// What the heat map says of each target in each benchmark.
"use strict";

/**
 * A target in one benchmark. `status` is that of a last run which gave no result.
 * @typedef {{target: string, benchmark: string, pct: number, value: number, series?: Series,
 *     findings: Finding[], status?: string}} Mark
 */

const heatMarks = (() => {
    /** The lower ends of the colours' ranges, in percent. */
    const STEPS = [-Infinity, -15, -5, -2, 2, 5];

    const isBad = (/** @type {Finding} */ found) => found.severity !== "info";
    const hasFailed = (/** @type {Mark} */ mark) =>
        mark.status
            ? mark.status !== "untested"
            : mark.findings.some(({ kind }) => kind === "failed");
    const isUntested = (/** @type {Mark} */ mark) => mark.status === "untested";
    const stepOf = (/** @type {number} */ pct) => STEPS.filter((low) => pct > low).length - 1;

    /** @param {Mark} mark */
    function classesOf(mark, flagged = mark.findings.some(isBad)) {
        const colour = hasFailed(mark)
            ? "heat-failed"
            : isMeasured(mark.pct)
              ? `heat-${stepOf(mark.pct)}`
              : "heat-none";
        return `heat ${colour}${flagged ? " flagged" : ""}`;
    }

    /**
     * Pairings rotate, so only those that are some node's latest say how the fleet is now. A later
     * try that gave no result counts too.
     * @param {Series[]} all
     * @param {typeof fleet.failures} failures of the same benchmark, the newest first
     */
    function present(all, failures) {
        const now = all.filter(({ current }) => current);
        if (!now.some(({ target }) => target.includes("+"))) return now;
        const failed = groupedBy(failures, ({ target }) => target);
        const timed = now.map((series) => ({
            series,
            time: Math.max(
                fleet.latest(series).time || 0,
                failed.get(series.target)?.[0].time || 0,
            ),
        }));
        /** @type {Map<string, number>} */
        const newest = new Map();
        const tries = timed.map(({ series: { target }, time }) => ({ target, time }));
        for (const { target, time } of [...tries, ...failures]) {
            for (const node of fleet.nodesOf(target))
                newest.set(node, Math.max(time || 0, newest.get(node) ?? 0));
        }
        return timed
            .filter(({ series, time }) =>
                fleet.nodesOf(series.target).some((node) => newest.get(node) === time),
            )
            .map(({ series }) => series);
    }

    /**
     * @param {string} cluster
     * @param {boolean} ofLatest whether to take the latest run, and not the level
     * @returns {Mark[]}
     */
    function marksOf(cluster, ofLatest) {
        const groups = fleet.groups.filter(
            (group) => group.headline && (group.cluster ?? "") === cluster,
        );
        const lost = fleet.failures.filter((each) => each.cluster === cluster);
        const failures = groupedBy(lost, ({ benchmark, target }) => `${benchmark}\n${target}`);
        /** @type {Mark[]} */
        const marks = [...groupedBy(groups, ({ benchmark }) => benchmark)].flatMap(
            ([benchmark, alike]) =>
                present(
                    alike.flatMap(fleet.seriesOf),
                    lost.filter((each) => each.benchmark === benchmark),
                ).map((series) => {
                    const failure = failures.get(`${benchmark}\n${series.target}`)?.[0];
                    const status =
                        failure && failure.time > fleet.latest(series).time
                            ? failure.status
                            : undefined;
                    // A pair meets too seldom to have a level.
                    const once = ofLatest || series.target.includes("+");
                    const figure = once ? fleet.latest(series).value : series.level;
                    const value = status ? NaN : figure;
                    const findings = fleet
                        .findingsOf(cluster, series.target)
                        .filter((found) => found.benchmark === benchmark);
                    return {
                        target: series.target,
                        benchmark,
                        series,
                        value,
                        findings,
                        status,
                        pct: againstPeers(series, value),
                    };
                }),
        );
        const placed = new Set(marks.flatMap(({ findings }) => findings));
        for (const found of fleet.findings) {
            if (!found.target || (found.cluster ?? "") !== cluster || placed.has(found)) continue;
            marks.push({
                target: found.target,
                benchmark: found.benchmark,
                pct: NaN,
                value: NaN,
                findings: [found],
                status: found.kind === "untested" ? found.kind : undefined,
            });
        }
        return marks;
    }

    /**
     * @param {Mark} a
     * @param {Mark} b
     */
    function worstFirst(a, b) {
        const rank = (/** @type {Mark} */ mark) =>
            hasFailed(mark)
                ? 0
                : mark.pct <= STEPS[2] || mark.findings.some(isBad)
                  ? 1
                  : isUntested(mark)
                    ? 2
                    : 3;
        return rank(a) - rank(b) || compareCells(a.pct, b.pct, 1);
    }

    /** @param {Mark} mark */
    function shortText(mark) {
        if (mark.status || hasFailed(mark)) return mark.status ?? "failed";
        if (isMeasured(mark.pct)) return formatPct(mark.pct, true);
        return mark.series
            ? formatQuantity(mark.value, mark.series.group.unit)
            : mark.findings[0].kind;
    }

    /** @param {Mark} mark */
    function describe({ benchmark, series, value, pct, findings, status }) {
        const figures = status
            ? `its last run: ${status}`
            : series &&
              formatQuantity(value, series.group.unit) +
                  (isMeasured(pct)
                      ? `, ${formatPct(pct, true)} against its peers`
                      : ", not compared");
        return `${benchmark}: ${[
            figures,
            series?.unjudged,
            ...findings.map(({ summary, ack }) => summary + (ack ? " (acknowledged)" : "")),
        ]
            .filter(Boolean)
            .join("; ")}`;
    }

    return { isBad, hasFailed, classesOf, marksOf, worstFirst, shortText, describe };
})();
