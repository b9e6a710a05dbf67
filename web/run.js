// One run: its metrics, traces and output if the report holds its files, and else what the
// histories say.
"use strict";

{
    /**
     * @typedef {{meter: string, quantity: string, samples_per_point: number, elapsed_ms: Packed,
     *     values: Packed}} Channel
     */

    /**
     * The keys of result.json, and what src/report/run_pages.c adds.
     * @typedef {{cluster?: string, benchmark: string, target: string, origin?: string, status:
     * string,
     *     campaign?: string, hardware?: string | null, setting?: object, reason?: string | null,
     *     fault?: string, time?: string | number, elapsed_s?: number, exit_status?: number,
     *     job_id?: string, output_tail?: string, warnings?: string[], problems?: string[],
     *     metrics?: {name: string, value: number, unit: string | null, better: string}[],
     *     telemetry?: Record<string, any>, meters_not_in_total?: string[], files?: string[],
     *     traces?: {file: string, channels: Channel[]}[], traces_left_out?: number,
     *     state?: Record<string, unknown>}} RunPage
     */

    /** @returns {RunPage | undefined} */
    const embedded = (/** @type {string} */ id) =>
        Object.hasOwn(report.sections.runs ?? {}, id) ? report.sections.runs[id] : undefined;

    /**
     * @param {string} id
     * @returns {RunPage | undefined}
     */
    function outline(id) {
        const failure = fleet.failures.find(({ run }) => run === id);
        const results = failure ? [] : fleet.resultsOfRun(id);
        if (results.length === 0) return failure;
        const [
            {
                series: { cluster, target, group },
                time,
            },
        ] = results;
        const reading = (/** @type {string} */ quantity) => fleet.reading(results[0], quantity);
        return {
            cluster,
            target,
            time,
            benchmark: group.benchmark,
            origin: group.origin,
            hardware: group.hardware,
            status: "ok",
            metrics: results.map(
                ({
                    value,
                    series: {
                        group: { metric, unit, better },
                    },
                }) => ({ name: metric, value, unit, better }),
            ),
            telemetry: {
                mean_power_w: reading("power_w"),
                clock_mhz: reading("clock_mhz"),
                temp_c: reading("temp_c"),
                estimated: group.estimated,
            },
        };
    }

    /** @param {string[]} words */
    function command(...words) {
        const quoted = words.map((word) =>
            /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`,
        );
        return el("code", { class: "command" }, `rackdyno ${quoted.join(" ")}`);
    }

    /** @param {RunPage} run */
    function figures({ metrics = [], telemetry = {}, elapsed_s: elapsed }) {
        const basis = [
            telemetry.estimated && "estimated",
            telemetry.boundary && `${telemetry.boundary} boundary`,
            telemetry.coverage < 0.9995 && `covers ${formatPct(100 * telemetry.coverage)}`,
        ]
            .filter(Boolean)
            .join(", ");
        return tiles(
            [
                ...metrics
                    .slice(0, 1)
                    .map(({ name, value, unit }) => ({
                        label: capitalised(name),
                        value: formatQuantity(value, unit),
                    })),
                { label: "Duration", value: formatDuration(elapsed) },
                {
                    label: "Mean power",
                    value: formatQuantity(telemetry.mean_power_w, "W"),
                    note: basis,
                },
                {
                    label: "Energy",
                    note: basis,
                    value:
                        telemetry.energy_j >= 1e4
                            ? formatQuantity(telemetry.energy_j / 1000, "kJ")
                            : formatQuantity(telemetry.energy_j, "J"),
                },
                { label: "Clock", value: formatQuantity(telemetry.clock_mhz, "MHz") },
                { label: "Temperature", value: formatQuantity(telemetry.temp_c, "°C", 3) },
            ]
                .filter(({ value }) => value !== MISSING)
                .map((tile) => {
                    const [number, ...unit] = tile.value.split("\u00a0");
                    return {
                        ...tile,
                        value: [number, " ", el("span", { class: "unit" }, unit.join(" "))],
                    };
                }),
        );
    }

    /**
     * @param {RunPage} run
     * @param {string} quantity
     */
    function traceCard(run, quantity) {
        const lines = (run.traces ?? []).flatMap(({ file, channels }) =>
            channels
                .filter((channel) => channel.quantity === quantity)
                .map((channel) => {
                    const nodeOf = (/** @type {string} */ name) =>
                        name.replace(/^trace-?|\.csv$/g, "");
                    const others = (run.traces ?? []).map((trace) => nodeOf(trace.file));
                    const rest = fleet.nodesOf(run.target).filter((each) => !others.includes(each));
                    const node =
                        nodeOf(file) || (others.length > 1 && rest.length === 1 ? rest[0] : "");
                    const values = unpackColumn(channel.values);
                    const aside =
                        quantity === "power_w" && run.meters_not_in_total?.includes(channel.meter);
                    return {
                        name: `${node && `${node}: `}${channel.meter.replace(/(GPU-[\da-f]{8})[\da-f-]{28}/, "$1")}${aside ? " (not in the total)" : ""}`,
                        stride: channel.samples_per_point,
                        data: Array.from(unpackColumn(channel.elapsed_ms), (ms, i) => [
                            ms / 1000,
                            values[i],
                        ]),
                    };
                }),
        );
        if (lines.length === 0) return null;
        const [name, unit] = READINGS[quantity];
        const stride = Math.max(...lines.map((line) => line.stride));
        return card(
            quantity === "power_w" && run.telemetry?.estimated ? `${name}, estimated` : name,
            chart({
                label: `${name} during the run, for each meter`,
                height: quantity === "power_w" ? 320 : 250,
                option: {
                    grid: { left: 12, right: 24, top: 62, bottom: 30, containLabel: true },
                    legend: {
                        type: "scroll",
                        left: 0,
                        top: 0,
                        itemWidth: 16,
                        itemStyle: { opacity: 0 },
                    },
                    tooltip: { trigger: "axis" },
                    xAxis: xAxis("Time since the start", "s", { min: 0 }),
                    yAxis: yAxis(name, unit, {
                        ...NUMBER_LABELS,
                        scale: quantity !== "power_w",
                        splitNumber: 4,
                    }),
                    series: lines.map(({ name: meter, data }, i) => ({
                        type: "line",
                        name: meter,
                        data,
                        showSymbol: data.length < 20,
                        lineStyle: {
                            width: 1.5,
                            type: /** @type {const} */ (["solid", "dashed", "dotted"])[
                                Math.floor(i / 4) % 3
                            ],
                        },
                    })),
                },
                tip: (hit) => {
                    const points = [hit].flat();
                    return [
                        formatQuantity(points[0].value[0], "s"),
                        ...points.map(
                            (point) =>
                                `${point.seriesName}: ${formatQuantity(point.value[1], unit)}`,
                        ),
                    ];
                },
            }),
            stride > 1 &&
                el(
                    "p",
                    { class: "muted" },
                    `A point is the mean of up to ${counted(stride, "sample")}.`,
                ),
        );
    }

    /**
     * @param {string} id
     * @param {RunPage} run
     */
    function filesCard(id, run) {
        if (run.files) {
            const names = el("p", { class: "names" });
            return card(
                "Files",
                names,
                addByPages(names, run.files, (file) => el("span", {}, file), 24),
                run.problems?.map((text) => el("p", {}, text)),
                el(
                    "p",
                    { class: "muted" },
                    "To read one whole: ",
                    command(
                        "show",
                        id,
                        "--file",
                        run.files.includes("stdout.txt") ? "stdout.txt" : "result.json",
                    ),
                ),
            );
        }
        return card(
            "Files",
            run.origin === "imported"
                ? el(
                      "p",
                      {},
                      "An imported run has no trace and no output. Its figures in full: ",
                      command("show", id),
                  )
                : [
                      el(
                          "p",
                          {},
                          "To stay small, the report holds the files only of the runs that findings point to, " +
                              "and of the latest. In the workspace, these give the rest:",
                      ),
                      el("p", {}, command("show", id)),
                      el("p", {}, command("show", id, "--file", "trace.csv")),
                  ],
        );
    }

    /**
     * @param {unknown} _
     * @param {string} id
     */
    function draw(_, id) {
        const run = embedded(id) ?? outline(id);
        if (!run)
            return [heading("A run", id), filesCard(id, { benchmark: "", target: "", status: "" })];
        const { metrics = [], telemetry = {} } = run;
        const findings = fleet.findings.filter((found) => found.run === id);
        const setting = Object.entries(run.setting ?? {})
            .map(([key, value]) => `${key} ${value}`)
            .join(", ");
        return [
            heading(
                `${run.benchmark} on ${formatTarget(run.target)}`,
                badge(
                    run.status,
                    run.status === "ok"
                        ? "good"
                        : run.status === "untested"
                          ? "neutral"
                          : "critical",
                ),
                formatTime(run.time) !== MISSING && ` ${formatTime(run.time, true)}`,
                run.origin && run.origin !== "measured" && ` · ${run.origin}`,
                " · history of ",
                targetLink(run.cluster ?? "", run.target),
            ),
            (run.reason || run.fault || findings.length > 0) &&
                card(
                    null,
                    facts([
                        ["Reason", run.reason],
                        ["Fault", run.fault],
                        [
                            "Findings",
                            findings.length > 0 &&
                                findings.map((found) =>
                                    el("div", {}, pageLink(found.summary, "finding", found.id)),
                                ),
                        ],
                    ]),
                ),
            figures(run),
            isMeasured(run.traces_left_out) &&
                el(
                    "p",
                    { class: "muted" },
                    `These figures are of all its nodes. The charts leave out ${counted(run.traces_left_out, "node")}.`,
                ),
            traceCard(run, "power_w"),
            el("div", { class: "columns" }, traceCard(run, "clock_mhz"), traceCard(run, "temp_c")),
            el(
                "div",
                { class: "columns" },
                metrics.length > 1 &&
                    card(
                        "Metrics",
                        table(
                            [
                                { title: "Metric", value: (metric) => metric.name },
                                {
                                    title: "Value",
                                    value: (metric) => metric.value,
                                    show: (metric) => formatQuantity(metric.value, metric.unit),
                                },
                                { title: "Better", value: (metric) => metric.better },
                            ],
                            metrics,
                        ),
                    ),
                card(
                    "Facts",
                    facts([
                        ["Run", id],
                        ["Hardware", run.hardware],
                        ["Setting", setting],
                        ["Job", run.job_id],
                        ["Exit status", run.exit_status],
                        [
                            "Peak power",
                            isMeasured(telemetry.peak_power_w) &&
                                formatQuantity(telemetry.peak_power_w, "W"),
                        ],
                        ["No energy", telemetry.reason],
                        ["Throttled by", telemetry.throttle_reasons?.join(", ")],
                        [
                            "Warnings",
                            run.warnings?.length
                                ? run.warnings.map((text) => el("div", {}, text))
                                : null,
                        ],
                    ]),
                ),
            ),
            run.output_tail &&
                card(
                    "The end of its output",
                    el("pre", { class: "output", tabindex: 0 }, run.output_tail),
                ),
            run.state &&
                card(
                    null,
                    el(
                        "details",
                        {},
                        el("summary", {}, "Machine state"),
                        facts(
                            Object.entries(run.state).map(([key, value]) => [key, String(value)]),
                        ),
                    ),
                ),
            filesCard(id, run),
        ];
    }

    addView({
        route: "run",
        draw,
        has: (_, id = "") =>
            Boolean(embedded(id) ?? fleet.findings.find(({ run }) => run === id) ?? outline(id)),
    });
}
