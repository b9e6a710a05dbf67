// Governor trials: the verdict, and the intervals that it rests on.
"use strict";

{
    /**
     * docs/govern-trial.md describes these.
     * @typedef {{mean: Measured, low: Measured, high: Measured}} TrialInterval
     * @typedef {"mean_power_w" | "output_tokens_per_j" | "output_tokens_per_s" | "late_pct" |
     *           "ttft_p99_s" | "tpot_p50_s" | "saving_pct" | "throughput_change_pct" |
     *           "late_change_points"} TrialFigure
     * @typedef {Partial<Record<TrialFigure, TrialInterval>>} TrialFigures
     * @typedef {TrialFigures & {name: string, verdict?: string, reason?: string,
     *           steps?: (TrialFigures & {counted: boolean})[]}} TrialArm
     * @typedef {{trial: string, started?: string, model?: string | null, status: string,
     *            problem?: string | null, verdict?: string | null, reason?: string | null,
     *            recommended?: string | null, warnings?: string[], rounds?: number,
     *            rounds_planned?: number, fixed_clock_mhz: Measured, arms?: TrialArm[],
     *            governor_over_fixed_points?: TrialInterval,
     *            settings: {card?: string, mode?: string, gpu_count: number,
     *                       steps?: {kind: string, level: number}[], min_saving_pct?: number,
     *                       max_slowdown_pct?: number, max_late_points?: number,
     *                       ttft_limit_s?: Measured, tpot_limit_s?: Measured}}} Trial
     */

    const LOADS =
        new Map([["concurrency", "open requests"], ["rate", "requests/s"],
        ["replay", "× the trace's speed"]]);

    /** @param {string | null | undefined} verdict */
    function verdictBadge(verdict) {
        return verdict === "gain" ? badge("Gain", "good")
            : verdict === "no-gain" ? badge("No gain", "critical")
                : badge("Inconclusive", "warning");
    }

    /**
     * @param {Trial} trial
     * @param {string} name
     */
    function armName({ settings, fixed_clock_mhz }, name) {
        return name === "governor" ? withUnit("Governor", settings.mode)
            : name === "fixed" ? `Fixed ${formatNumber(fixed_clock_mhz).replace(",", "")} MHz`
                : "Default clocks";
    }

    /** @param {TrialInterval | undefined} interval */
    function plusMinus(interval) {
        if (!isMeasured(interval?.mean)) return MISSING;
        const fixed = (/** @type {number} */ value) => formatPct(value).slice(0, -2);
        return fixed(interval.mean) + (isMeasured(interval.high)
            ? ` ± ${fixed(interval.high - interval.mean)}` : "");
    }

    /** @param {Trial} trial */
    function verdictCard(trial) {
        const finished = trial.status === "finished";
        const judged = trial.rounds ? (trial.arms ?? []).filter(({ verdict }) => verdict).reverse()
            : [];
        const advice = trial.recommended === "governor" ? "Use the governor."
            : trial.recommended === "fixed" ? "At this load the fixed clock is the better choice."
                : "No gain is shown, so keep the default clocks.";
        const lead = trial.governor_over_fixed_points;
        return card(null,
            el("p", { class: "advice" }, finished ? el("strong", {}, advice) : [
                badge(capitalised(trial.status), "warning"),
                ` The trial is not finished: ${formatCount(trial.rounds ?? 0)} of ` +
                    `${counted(trial.rounds_planned ?? NaN, "round")} so far. `,
                trial.problem && asSentence(trial.problem)]),
            facts(judged.map((arm) => [armName(trial, arm.name),
                [verdictBadge(arm.verdict), " ", arm.reason && asSentence(arm.reason)]])),
            isMeasured(lead?.mean) && el("p", { class: "muted" },
                `The governor's saving less the fixed clock's is ${plusMinus(lead)} points.`));
    }

    /**
     * One figure of the arms, beside the margin that it must clear.
     * @param {Trial} trial
     * @param {TrialFigure} key
     * @param {[string, string]} axis its name and unit
     * @param {Measured} margin
     * @param {string} rule
     */
    function marginChart(trial, key, [name, unit], margin, rule) {
        const { series: palette, text } = colours();
        const arms = (trial.arms ?? []).filter((arm) => arm[key]);
        const marks = isMeasured(margin) ? [margin] : [];
        return el("div", {}, chart({
            label: `${name} of each arm, with its 95 % interval`, height: 280,
            tip: ({ dataIndex }) => [armName(trial, arms[dataIndex].name),
                `${plusMinus(arms[dataIndex][key])} ${unit}`],
            option: {
                xAxis: { type: "category",
                    data: arms.map((arm) => arm.name === "fixed" ? "Fixed clock" : "Governor"),
                    axisLine: { onZero: false } },
                yAxis: yAxis(name, unit, { scale: false, boundaryGap: ["5%", "5%"] }),
                grid: { left: 12, right: 24, top: 40, bottom: 6, containLabel: true },
                series: [
                    { type: "scatter", symbolSize: 12,
                        data: arms.map((arm, i) =>
                            ({ value: [i, arm[key]?.mean ?? NaN], symbol: i ? "diamond" : "rect",
                            itemStyle: { color: palette[i + 1], opacity: 1 } })),
                        markLine: { silent: true, symbol: "none", lineStyle: { color: text },
                            label: { show: false }, data: marks.map((y) => ({ yAxis: y })) } },
                    intervalSeries(arms.map((arm, i) => [i, arm[key]?.low, arm[key]?.high]), text),
                    // A marked line does not widen the axis, so an unseen point does.
                    { type: "scatter", silent: true, symbolSize: 0,
                        data: marks.map((y) => [0, y * 1.1]) },
                ],
            },
        }), marks.length > 0 && el("p", { class: "muted" },
            `A gain lies wholly ${rule} the dashed line, at ${formatQuantity(margin, unit)}.`));
    }

    /**
     * @param {Trial} trial
     * @param {TrialFigure} key
     * @param {[string, string]} axis its name and unit
     */
    function stepChart(trial, key, [name, unit]) {
        const { series: palette } = colours();
        const steps = trial.settings.steps ?? [];
        const series = (trial.arms ?? []).flatMap((arm, i) => {
            const intervals =
                (arm.steps ?? []).map((step, at) => ({ x: steps[at]?.level, interval: step[key] }));
            return [{
                type: "line", name: armName(trial, arm.name),
                    symbol: ["circle", "rect", "diamond"][i], symbolSize: 8,
                itemStyle: { color: palette[i] },
                data: intervals.map(({ x, interval }) =>
                    ({ value: [x, interval?.mean], interval })),
            }, intervalSeries(intervals.map(({ x, interval }) =>
                [x, isMeasured(interval?.low) ? Math.max(interval.low, 0) : null, interval?.high]),
                    palette[i], armName(trial, arm.name))];
        });
        return chart({
            label: `${name} of each arm against the load`, height: 340,
            tip: ({ seriesName, data }) => [seriesName, `${plusMinus(data.interval)} ${unit}`],
            option: { xAxis: xAxis("Load", LOADS.get(steps[0]?.kind), { scale: false }),
                yAxis: yAxis(name, unit, { scale: false }), ...legendBelow(series) },
        });
    }

    /** @type {Column<TrialFigures>[]} */
    const FIGURES = [
        { title: "Power", unit: "W", value: (row) => row.mean_power_w?.mean },
        { title: "Tokens/J", value: (row) => row.output_tokens_per_j?.mean },
        { title: "Tokens/s", value: (row) => row.output_tokens_per_s?.mean },
        { title: "Late", unit: "%", value: (row) => row.late_pct?.mean,
            show: (row) => formatNumber(row.late_pct?.mean, 2) },
        { title: "TTFT P99", unit: "s", value: (row) => row.ttft_p99_s?.mean },
        { title: "TPOT P50", unit: "ms", value: (row) => 1000 * (row.tpot_p50_s?.mean ?? NaN) },
        { title: "Saving", unit: "%", value: (row) => row.saving_pct?.mean,
            show: (row) => plusMinus(row.saving_pct) },
    ];

    /** @param {Trial} trial */
    function evidence(trial) {
        const { settings, arms = [] } = trial;
        const steps = (settings.steps ?? []).flatMap(({ level }, i) =>
            arms.map((arm) => ({ level, name: arm.name, ...arm.steps?.[i] })));
        return [
            card("Against default clocks",
                el("p", { class: "muted" },
                    `Means of ${counted(trial.rounds ?? 0, "round")}, with 95 % confidence ` +
                        `intervals. Energy is the GPUs' own.`,
                    isMeasured(settings.ttft_limit_s) && isMeasured(settings.tpot_limit_s) &&
                        ` A request is late if its first token (TTFT) takes over ` +
                        `${formatDuration(settings.ttft_limit_s)}, or each further one (TPOT) ` +
                        `over ${formatDuration(settings.tpot_limit_s)}.`),
                el("div", { class: "columns thirds" },
                    marginChart(trial, "saving_pct", ["Energy saved", "%"], settings.min_saving_pct,
                        "above"),
                    marginChart(trial, "throughput_change_pct", ["Change in capacity", "%"],
                        -(settings.max_slowdown_pct ?? NaN), "above"),
                    marginChart(trial, "late_change_points", ["Change in late requests", "points"],
                        settings.max_late_points, "below")),
                table([
                    { title: "Arm", value: (arm) => armName(trial, arm.name) }, ...FIGURES,
                    { title: "Capacity change", unit: "%",
                        value: (arm) => arm.throughput_change_pct?.mean,
                        show: (arm) => plusMinus(arm.throughput_change_pct) },
                    { title: "Late change", unit: "points",
                        value: (arm) => arm.late_change_points?.mean,
                        show: (arm) => plusMinus(arm.late_change_points) },
                ], arms, {
                    caption: "Tokens/s, TTFT and TPOT are those of the busiest counted step. " +
                        "The rest is over all counted steps.",
                })),
            steps.length > arms.length && el("div", { class: "columns" },
                card("Power by load", stepChart(trial, "mean_power_w", ["GPU power", "W"])),
                card("Late requests by load", stepChart(trial, "late_pct", ["Late", "%"]))),
            card("Steps", table([
                { title: "Load", unit: LOADS.get(settings.steps?.[0]?.kind ?? ""),
                    value: (step) => step.level },
                { title: "Arm", value: (step) => armName(trial, step.name) }, ...FIGURES,
                { title: "Counted", value: (step) => step.counted ? "Yes" : "No" },
            ], steps, {
                caption: "A step counts if default clocks left at most 1 % of its requests late.",
            })),
        ];
    }

    /**
     * @param {Trial[]} trials
     * @param {string} [id]
     */
    function find(trials, id) {
        return id ? trials.find(({ trial }) => trial === id) : trials[0];
    }

    /**
     * @param {Trial[]} trials
     * @param {string} [id]
     */
    function draw(trials, id) {
        const trial = find(trials, id);
        if (!trial) return null;
        const { card: gpu, gpu_count } = trial.settings;
        return [
            heading("Governor trials", "Whether the governor saves energy at equal service: ",
                [trial.model, gpu &&
                    `${gpu_count > 1 ? `${gpu_count} × ` : ""}${gpu}`].filter(Boolean).join(" on "),
                `, started ${formatTime(trial.started)}.`),
            pageTabs("trials", trials.map((one) => ({ key: one.trial, label: one.trial })),
                trial.trial),
            verdictCard(trial),
            warningsCard(trial),
            Boolean(trial.rounds) && evidence(trial),
        ];
    }

    addView({
        route: "trials", section: "trials", menu: "Trials", order: 70, draw,
        has: (trials, id) => Boolean(find(trials, id)),
    });
}
