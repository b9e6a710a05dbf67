// How each benchmark's results are spread, with the figures that `analyze` gives.
"use strict";

{
    /** @param {Group} group */
    function histogram(group) {
        const { from, width, counts } = group.histogram;
        const { series, text, muted } = colours();
        const bars = counts.map((count, i) => [from + i * width, from + (i + 1) * width, count]);
        const edge = (
            /** @type {string} */ name,
            /** @type {number} */ value,
            /** @type {"left" | "right"} */ align,
        ) => ({
            xAxis: value,
            label: { formatter: name, align, color: muted, distance: 2 },
            lineStyle: { color: muted, type: /** @type {const} */ ("dashed") },
        });
        return chart({
            label: `A histogram of ${group.metric} in ${group.benchmark}`,
            height: 250,
            option: {
                grid: { left: 12, right: 28, top: 52, bottom: 30, containLabel: true },
                xAxis: xAxis(group.metric, group.unit, {
                    ...NUMBER_LABELS,
                    splitLine: { show: false },
                }),
                yAxis: yAxis("Runs", null, {
                    scale: false,
                    minInterval: 1,
                    splitNumber: 3,
                    nameGap: 32,
                }),
                series: [
                    {
                        type: "custom",
                        data: bars,
                        encode: { x: [0, 1], y: 2 },
                        renderItem: ({ dataIndex }, api) => {
                            const [low, high, count] = bars[dataIndex];
                            const [[left, top], [right, bottom]] = [
                                api.coord([low, count]),
                                api.coord([high, 0]),
                            ];
                            // A single slow run among thousands is what a reader looks for.
                            const height = count && Math.max(2, bottom - top);
                            return {
                                type: "rect",
                                style: { fill: series[0], opacity: 0.8 },
                                shape: {
                                    x: left,
                                    y: bottom - height,
                                    width: Math.max(1.5, right - left - 1),
                                    height,
                                },
                            };
                        },
                        markLine: {
                            silent: true,
                            symbol: "none",
                            precision: 20,
                            data: [
                                edge("P5", group.p5, "right"),
                                edge("P95", group.p95, "left"),
                                {
                                    xAxis: group.median,
                                    label: { formatter: "median", color: text, distance: 15 },
                                    lineStyle: { color: text, type: "solid", width: 1.5 },
                                },
                            ],
                        },
                    },
                ],
            },
            tip: ({ value: [low, high, count] }) => [
                counted(count, "run"),
                `${formatNumber(low, 5)} to ${formatQuantity(high, group.unit, 5)}`,
            ],
        });
    }

    /** @param {Group} group */
    function groupCard(group) {
        const { below, above, least, most, width } = group.histogram;
        const beyond = [
            below > 0 && `${counted(below, "run")} down to ${formatQuantity(least, group.unit)}`,
            above > 0 && `${counted(above, "run")} up to ${formatQuantity(most, group.unit)}`,
        ].filter(Boolean);
        return card(
            group.benchmark,
            el(
                "p",
                { class: "muted" },
                [
                    groupDetails(group),
                    `${counted(group.runs, "run")} of ${counted(group.targets, "target")}`,
                    group.better !== "neither" && `${group.better} is better`,
                ]
                    .filter(Boolean)
                    .join(" · "),
            ),
            el(
                "p",
                {},
                "Median ",
                el("strong", {}, formatQuantity(group.median, group.unit)),
                `; P5 to P95: ${formatNumber(group.p5)} to ${formatQuantity(group.p95, group.unit)}`,
            ),
            width > 0
                ? histogram(group)
                : group.runs > 1 && el("p", { class: "muted" }, "All runs gave the same value."),
            beyond.length > 0 &&
                el("p", { class: "muted" }, `Beyond the chart: ${beyond.join(", and ")}.`),
        );
    }

    /** @param {Group[]} groups */
    function figures(groups) {
        return table(
            [
                {
                    title: "Benchmark",
                    value: (group) => group.benchmark,
                    show: (group) => [
                        group.benchmark,
                        el("div", { class: "muted" }, el("small", {}, groupDetails(group))),
                    ],
                },
                { title: "Metric", value: (group) => withUnit(group.metric, group.unit) },
                { title: "Targets", value: (group) => group.targets },
                { title: "Runs", value: (group) => group.runs },
                { title: "Median", value: (group) => group.median },
                { title: "P5", value: (group) => group.p5 },
                { title: "P95", value: (group) => group.p95 },
                {
                    title: "Run to run",
                    unit: "CV %",
                    value: (group) => group.within_cv_pct,
                    show: (group) => formatNumber(group.within_cv_pct, 3),
                },
                {
                    title: "Between targets",
                    unit: "CV %",
                    value: (group) => group.between_cv_pct,
                    show: (group) => formatNumber(group.between_cv_pct, 3),
                },
            ],
            groups,
        );
    }

    function draw() {
        const cards = el("div", { class: "columns" });
        const more = addByPages(
            cards,
            fleet.groups.filter(({ headline, current }) => headline && current),
            groupCard,
            12,
        );
        return [
            heading(
                "Distributions",
                "All runs of each benchmark, by kind of hardware. Nine runs in ten lie between P5 and P95.",
            ),
            cards,
            more,
            card("All metrics", figures(fleet.groups)),
        ];
    }

    addView({ route: "distributions", section: "fleet", menu: "Distributions", order: 20, draw });
}
