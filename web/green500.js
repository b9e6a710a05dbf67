// The Green500 sheet: the efficiency, the phases on the power trace, the level and its aspects.
"use strict";

{
    /**
     * docs/green500.md describes these.
     * @typedef {{from: string | null, to: string | null, duration_s: Measured}} GreenPeriod
     * @typedef {GreenPeriod & {mean_power_w: Measured, measured_w: Measured, loss_w: Measured,
     *           extrapolated_w: Measured, estimated_w: Measured, coverage: Measured,
     *     readings: number,
     *           reason: string | null, window?: GreenPeriod | null, ci95_w?: Measured}} GreenPhase
     * @typedef {{name: string, level: number, reason: string, next: string | null,
     *     conditions: string[]}} GreenAspect
     * @typedef {{name: string, method?: string, basis?: string | null, measured: Measured,
     *     total: Measured,
     *            power_w: Measured, ci95_w: Measured}} GreenPart
     * @typedef {{rules: string, level: number, level_claimed: Measured, level_conditions: string[],
     *            partial: boolean, boundary: string, rmax_gflops: number, gflops_per_w: Measured,
     *            gflops_per_w_low: Measured, gflops_per_w_high: Measured, core: GreenPhase,
     *            run: GreenPhase, idle: GreenPhase, aspects: GreenAspect[], node_sets: GreenPart[],
     *            subsystems: GreenPart[], warnings: string[],
     *            best_2014_window: {reason: string | null, gflops_per_w: Measured,
     *     gain_pct: Measured},
     *            trace: {from: string | null, spans: number[][]}}} GreenSheet
     */

    const levelName = (/** @type {number} */ level) => level ? `Level ${level}` : "No level";
    const provided = (/** @type {string[]} */ conditions) =>
        conditions.length > 0 && `Provided that ${conditions.join(", and that ")}.`;

    /** @param {GreenSheet} sheet */
    function figures(sheet) {
        const short = Number(sheet.level_claimed) > sheet.level;
        const high = sheet.gflops_per_w_high;
        const sampled = Number(sheet.core.ci95_w) > 0;
        return tiles([
            { label: "Efficiency (GFLOPS/W)", value: formatNumber(sheet.gflops_per_w, 5), note: [
                sheet.partial && [badge("Partial metering", "warning"), " "],
                sheet.boundary === "device" && [badge("Devices only", "critical"), " "],
                sampled && `${formatNumber(sheet.gflops_per_w_low)} to ` +
                    `${isMeasured(high) ? formatNumber(high) : "∞"} at 95 % confidence`] },
            { label: "Quality", value: levelName(sheet.level),
                tone: short || !sheet.level ? "critical" : undefined,
                note: [`Under rules ${sheet.rules}`,
                    short && `, not the Level ${sheet.level_claimed} that is claimed`,
                    sheet.level_conditions.length > 0 && ", on the conditions below"] },
            { label: "Rmax", value: formatQuantity(sheet.rmax_gflops / 1e3, "TFLOPS", 5) },
            { label: "Core power", value: formatPower(sheet.core.mean_power_w, 5),
                note: `Over ${formatQuantity((sheet.core.window ?? sheet.core).duration_s, "s")}` },
        ]);
    }

    /** @param {GreenSheet} sheet */
    function traceChart({ trace, core, run, idle }) {
        const { series: palette, muted, text } = colours();
        const { unit, of } = powerUnit(core.mean_power_w);
        const start = Date.parse(trace.from ?? "");
        const steps = trace.spans.flatMap(([from_s, to_s, power_w], i) => [
            ...i > 0 && from_s > trace.spans[i - 1][1] ? [[start + from_s * 1000, null]] : [],
            [start + from_s * 1000, of(power_w)], [start + to_s * 1000, of(power_w)],
        ]);
        const ends = (/** @type {GreenPeriod} */ { from, to }) =>
            [from, to].map((time) => Date.parse(time ?? ""));
        /**
         * @type {(name: string, times: number[], phase: GreenPhase, color: string,
         *     type: string) => any}
         */
        const mean = (name, times, phase, color, type) => ({
            type: "line", name, symbol: "none", silent: true, itemStyle: { color },
                lineStyle: { type, width: 2 },
            data: isMeasured(phase.mean_power_w)
                ? times.map((time) => [time, of(phase.mean_power_w)]) : [],
        });
        /**
         * @type {(name: string, period: GreenPeriod | null | undefined, color: string,
         *     position: string) => object[][]}
         */
        const band = (name, period, color, position) => period?.from ? [[
            { name, xAxis: ends(period)[0], itemStyle: { color, opacity: 0.1 },
                label: { position, color: text, opacity: 1 } },
            { xAxis: ends(period)[1] }]] : [];
        const times =
            [...steps.map(([time]) => time), ...ends(core), ...ends(run)].filter(isMeasured);
        const extent = [Math.min(...times), Math.max(...times)];
        const series = [
            { type: "line", name: "Power", symbol: "none", data: steps,
                itemStyle: { color: palette[0] }, lineStyle: { width: 1.5 },
                markArea: { silent: true, data: [
                    ...band("Full run", run, muted, "insideBottomLeft"),
                        ...band("Core phase", core, palette[0], "top"),
                    ...band("Rated window", core.window, palette[1], "insideBottom")] } },
            mean("Core mean", ends(core.window ?? core), core, palette[1], "solid"),
            mean("Full-run mean", ends(run), run, palette[2], "dashed"),
            mean("Idle mean", extent, idle, muted, "dotted"),
        ];
        return chart({
            label: "The machine's power over the run, with the core phase marked", height: 400,
            option: {
                xAxis: timeAxis({ min: extent[0], max: extent[1] }),
                    yAxis: yAxis("Power", unit, { scale: false, boundaryGap: [0, "3%"] }),
                tooltip: { trigger: "axis" },
                    ...legendBelow(series.filter(({ data }) => data.length > 0)),
            },
            tip: ([{ value }]) => [formatTime(value[0], true), formatQuantity(value[1], unit, 5)],
        });
    }

    /** @param {GreenSheet} sheet */
    function phasesCard(sheet) {
        const { core, best_2014_window: kindest } = sheet;
        const phases = [{ name: "Core phase", ...core }, { name: "Full run", ...sheet.run },
            { name: "Idle", ...sheet.idle }];
        /** @type {[string, Measured][]} */
        const shares = [["measured", core.measured_w], ["conversion loss", core.loss_w],
            ["scaled up", core.extrapolated_w], ["estimated", core.estimated_w]];
        return card("Phases", sheet.trace.spans.length > 0 && traceChart(sheet), table([
            { title: "Phase", value: (phase) => phase.name },
            { title: "Start", value: (phase) => formatTime(phase.from, true) },
            { title: "Length", unit: "s", value: (phase) => phase.duration_s },
            { title: "Mean power", unit: "W", value: (phase) => phase.mean_power_w,
                show: (phase) => formatNumber(phase.mean_power_w, 7) },
            { title: "Readings", value: (phase) => phase.from ? phase.readings : null },
            { title: "Coverage", value: (phase) => phase.coverage,
                show: (phase) => formatCoverage(phase.coverage) },
        ], phases), [
            ...phases.map(({ name, reason }) => reason && `${name}: ${reason}.`),
            core.measured_w !== core.mean_power_w &&
                `The core power is ${shares.filter(([, w]) => Number(w) > 0)
                .map(([name, w]) => `${formatPower(w)} ${name}`).join(", ")}.`,
            !kindest.reason &&
                `The kindest window of the 2014 Level 1 would give ` +
                    `${formatQuantity(kindest.gflops_per_w, "GFLOPS/W", 5)} ` +
                    `(${formatPct(kindest.gain_pct, true)}).`,
        ].map((line) => line && el("p", { class: "muted" }, line)));
    }

    /** @param {GreenSheet} sheet */
    function aspectsCard({ aspects, level, level_conditions }) {
        const limits = (/** @type {GreenAspect} */ aspect) => aspect.level <= level &&
            aspect.next !== null;
        const steps = aspects.filter(limits);
        return card("Level and aspects",
            el("p", {}, "The level is that of the weakest aspect. ", provided(level_conditions)),
            table([
                { title: "Aspect", value: (aspect) => capitalised(aspect.name) },
                { title: "Level", value: (aspect) => String(aspect.level),
                    show: (aspect) => badge(levelName(aspect.level),
                        !aspect.level ? "critical" : limits(aspect) ? "warning" : "good") },
                { title: "Why", value: (aspect) => aspect.reason, show: (aspect) =>
                    [asSentence(aspect.reason), " ", provided(aspect.conditions)] },
            ], aspects),
            steps.length > 0 && [el("h3", {}, `For Level ${level + 1}`),
                facts(steps.map(({ name, next }) => [capitalised(name), asSentence(next ?? "")]))]);
    }

    /** @param {GreenSheet} sheet */
    function partsCard({ node_sets, subsystems }) {
        const parts = [...node_sets, ...subsystems];
        /** @type {Column<GreenPart>} */
        const power = { title: "Core power", unit: "W", value: (part) => part.power_w,
            show: (part) => [formatNumber(part.power_w),
                Number(part.ci95_w) > 0 && ` ± ${formatNumber(part.ci95_w, 2)}`] };
        return parts.length > 0 && card("What was metered", table([
            { title: "Part", value: (part) => part.name },
            { title: "How", value: (part) => part.method
                ? capitalised(part.method) +
                    (part.measured === part.total ? "" : `, ${part.measured} of ${part.total}`) +
                    (part.basis ? `: ${part.basis}` : "")
                : `${formatCount(part.measured)} of ${counted(Number(part.total), "node")} ` +
                    `measured` },
            ...parts.some((part) => isMeasured(part.power_w)) ? [power] : [],
        ], parts));
    }

    /**
     * @param {Saved<GreenSheet>[]} entries
     * @param {string} [name]
     */
    function find(entries, name) {
        return name ? entries.find((entry) => entry.name === name) : entries[0];
    }

    /**
     * @param {Saved<GreenSheet>[]} entries
     * @param {string} [name]
     */
    function draw(entries, name) {
        const entry = find(entries, name);
        return entry && [
            heading("Green500", `The HPL run of ${formatDate(entry.answer.core.from)}. `,
                savedOrigin(entry)),
            pageTabs("green500",
                entries.map((one) => ({ key: one.name ?? "", label: one.name ?? "" })),
                entry.name ?? ""),
            [figures, warningsCard, phasesCard, aspectsCard, partsCard]
                .map((part) => part(entry.answer)),
        ];
    }

    addView({
        route: "green500", section: "green500", menu: "Green500", order: 60, draw,
        has: (entries, name) => Boolean(find(entries, name)),
    });
}
