// What a benchmark's results go with: power, clock and temperature.
"use strict";

{
    const MOST_RUNS = 3000;
    const chosen = { group: -1, points: 0 };

    const known = (/** @type {Correlation[]} */ all) =>
        all.filter(({ pooled }) => isMeasured(pooled));
    const groups = () =>
        fleet.groups.filter(
            (group) => group.headline && group.current && known(group.correlations).length > 0,
        );
    const formatR = (/** @type {Measured} */ r) =>
        isMeasured(r) ? `${r <= -0.005 ? MINUS : ""}${Math.abs(r).toFixed(2)}` : MISSING;

    /** @typedef {{series: Series, result?: Result, get: (quantity: string) => number}} Dot */

    /**
     * @param {Group} group
     * @param {boolean} ofRuns
     * @returns {Dot[]}
     */
    function dotsOf(group, ofRuns) {
        const all = fleet.seriesOf(group);
        if (!ofRuns)
            return all.map((series) => ({
                series,
                get: (quantity) => fleet.median(series, quantity),
            }));
        const results = all.flatMap(fleet.resultsOf);
        // Steps of the golden ratio spread the choice evenly, and fall in with no weekly rhythm.
        return results
            .filter((_, i) => (i * 0.6180339887) % 1 < MOST_RUNS / results.length)
            .map((result) => ({
                series: result.series,
                result,
                get: (quantity) => fleet.reading(result, quantity),
            }));
    }

    /**
     * @param {Group} group
     * @param {Correlation} correlation
     * @param {Dot[]} dots
     * @param {boolean} ofRuns
     */
    function scatter(group, correlation, dots, ofRuns) {
        const [[xName, xUnit], [yName, yUnit]] = [
            quantityOf(group, correlation.with),
            quantityOf(group, correlation.of),
        ];
        const { series, critical, muted } = colours();
        const split = groupedBy(dots, ({ series: { cluster, target } }) =>
            fleet
                .findingsOf(cluster, target)
                .some(
                    ({ benchmark, severity }) =>
                        benchmark === group.benchmark && severity !== "info",
                ),
        );
        const sets = [split.get(false) ?? [], split.get(true) ?? []];
        const dotAt = (/** @type {any} */ point) => sets[point.seriesIndex][point.dataIndex];
        return card(
            `${capitalised(yName)} against ${xName.toLowerCase()}`,
            el(
                "p",
                { class: "muted" },
                `r = ${formatR(ofRuns ? correlation.pooled : correlation.between)} `,
                ofRuns ? "over all runs" : "between targets",
            ),
            chart({
                label: `A scatter plot of ${yName} against ${xName}`,
                option: {
                    legend: {
                        show: sets[1].length > 0,
                        right: 16,
                        top: 4,
                        itemWidth: 10,
                        itemHeight: 10,
                        textStyle: { color: muted },
                    },
                    xAxis: xAxis(xName, xUnit, NUMBER_LABELS),
                    yAxis: yAxis(yName, yUnit, NUMBER_LABELS),
                    series: sets.map((set, flagged) => ({
                        type: "scatter",
                        name: flagged ? "Has a finding" : "Others",
                        progressive: 0,
                        symbol: flagged ? "triangle" : "circle",
                        symbolSize: (dots.length > 1000 ? 4 : 7) + (flagged ? 4 : 0),
                        itemStyle: {
                            color: flagged ? critical : series[0],
                            opacity: flagged ? 0.9 : 0.55,
                        },
                        data: set.map(({ get }) => [get(correlation.with), get(correlation.of)]),
                    })),
                },
                tip: (point) => [
                    formatTarget(dotAt(point).series.target),
                    isMeasured(dotAt(point).result?.time) && formatTime(dotAt(point).result?.time),
                    `${yName}: ${formatQuantity(point.value[1], yUnit)}`,
                    `${xName}: ${formatQuantity(point.value[0], xUnit)}`,
                ],
                link: (point) => {
                    const {
                        result,
                        series: { cluster, target },
                    } = dotAt(point);
                    return result
                        ? route("run", fleet.runOf(result))
                        : route("target", cluster, target);
                },
            }),
        );
    }

    /** @param {Group} group */
    function drawGroup(group) {
        const ofRuns = chosen.points === 1 || group.targets < 3;
        const dots = dotsOf(group, ofRuns);
        const rows = known([...group.correlations, ...group.telemetry_correlations]);
        const name = (/** @type {Quantity} */ quantity) =>
            capitalised(quantityOf(group, quantity)[0]);
        /** @type {["pooled" | "between" | "within", string][]} */
        const kinds = [
            ["pooled", "Over all runs"],
            ["between", "Between targets"],
            ["within", "Within a target"],
        ];
        return [
            el(
                "p",
                { class: "muted" },
                !ofRuns
                    ? `A point is one of ${counted(group.targets, "target")}: the median of its whole history, so a recent change shows only among the runs.`
                    : dots.length < group.runs
                      ? `The points are ${formatCount(dots.length)} of the ${counted(group.runs, "run")}; r is over all of them.`
                      : `A point is one of ${counted(group.runs, "run")}.`,
            ),
            el(
                "div",
                { class: "columns" },
                known(group.correlations).map((each) => scatter(group, each, dots, ofRuns)),
                card(
                    "Pearson's r",
                    table(
                        [
                            { title: "Of", value: (row) => name(row.of) },
                            {
                                title: "With",
                                value: (row) => name(row.with) + (row.signs_disagree ? " *" : ""),
                            },
                            ...kinds.map(([key, title]) => ({
                                title,
                                value: (/** @type {Correlation} */ row) => row[key],
                                show: (/** @type {Correlation} */ row) => formatR(row[key]),
                            })),
                        ],
                        rows,
                    ),
                    rows.some((row) => row.signs_disagree) &&
                        el(
                            "p",
                            { class: "muted" },
                            "* The signs disagree: what sets parts apart is not what moves one part over time, " +
                                "so read no cause into any one of them.",
                        ),
                ),
            ),
        ];
    }

    function draw() {
        const all = groups();
        const body = el("div");
        const choose =
            (/** @type {keyof typeof chosen} */ key) => (/** @type {number} */ index) => {
                chosen[key] = index;
                fill(body, drawGroup(all[chosen.group]));
            };
        const strengths = all.map(
            ({ targets, correlations }) =>
                Math.min(targets, 8) *
                Math.max(...correlations.map(({ pooled }) => Math.abs(pooled ?? 0))),
        );
        choose("group")(
            chosen.group < 0 ? strengths.indexOf(Math.max(...strengths)) : chosen.group,
        );
        return [
            heading(
                "Correlations",
                "Whether slow targets run hotter, at a lower clock or on less power than the others.",
            ),
            el(
                "div",
                { class: "controls" },
                picker(
                    "Benchmark",
                    all.map((group) =>
                        [group.benchmark, groupDetails(group)].filter(Boolean).join(" · "),
                    ),
                    choose("group"),
                    chosen.group,
                ),
                picker("Points", ["Targets", "Runs"], choose("points"), chosen.points),
            ),
            body,
        ];
    }

    if (
        report.sections.fleet?.groups.some(
            (/** @type {Group} */ group) =>
                group.headline && group.current && known(group.correlations).length > 0,
        )
    ) {
        addView({ route: "correlations", section: "fleet", menu: "Correlations", order: 30, draw });
    }
}
