// Sweeps: the recommendation, the optima, the model and the points, of a fleet or one target.
"use strict";

{
    /**
     * @typedef {{budget_w: number, feasible: boolean, power_w: Measured, slowest_perf: Measured,
     *            targets: {target: string, setting: SweepSetting, power_w: number,
     *     perf: number}[]}} SweepBudget
     * @typedef {SweepCurve & {targets: SweepCurve[], estimated: boolean, complete?: boolean,
     *           overhead_w: Measured, pue: Measured, max_slowdown_pct: Measured, notes?: string[],
     *           budget?: SweepBudget | null, benchmark?: string | null}} SweepAnswer
     */

    const { words, efficiency, efficiencyUnit, marks } = sweepAnswers;
    const speedChange = (/** @type {{perf_loss_pct?: Measured} | null} */ item) =>
        isMeasured(item?.perf_loss_pct) ? -item.perf_loss_pct : null;

    /**
     * @template Row
     * @param {string} title
     * @param {(row: Row) => Measured} value
     * @returns {Column<Row>}
     */
    const change = (title, value) => ({ title, value, show: (row) => formatPct(value(row), true) });

    /**
     * @param {SweepAnswer} answer
     * @param {SweepCurve} curve
     */
    function choicesOf(answer, curve) {
        /** @type {[string, SweepChoice | null | undefined][]} */
        const all = [
            ["Efficiency", curve.best_efficiency], ["EDP", curve.best_edp],
                ["ED²P", curve.best_ed2p],
            [`Within ${formatNumber(answer.max_slowdown_pct)} % slowdown`,
                curve.best_within_slowdown],
            ["Fixed window", curve.best_window], ["Throughput", curve.best_perf],
        ];
        return all.flatMap(([name, choice]) => choice ? [{ name, choice }] : []);
    }

    /**
     * @param {SweepAnswer} answer
     * @param {SweepCurve} curve
     */
    function recommendation(answer, curve) {
        const best = curve.recommendation;
        const boundary = [
            isMeasured(answer.overhead_w) && `${formatNumber(answer.overhead_w)} W of overhead`,
            isMeasured(answer.pue) && `a PUE of ${formatNumber(answer.pue)}`,
        ].filter(Boolean).join(" and ");
        const flags = [
            answer.estimated && [badge("Estimated power", "warning"), " "],
            answer.complete === false && [badge("Unfinished sweep", "warning"), " "],
        ];
        const summary = best?.summary ?? (best?.setting ? `Use ${words(best.setting)}.`
            : curve.reason ?? "The targets do not agree on one setting.");
        const baseline = curve.baseline?.setting ?? curve.reference;
        return [
            card(null, el("p", { class: "advice" }, flags, asSentence(summary)),
                best?.setting && !best.summary && baseline &&
                    el("p", { class: "muted" }, `The changes below are from ${words(baseline)}.`),
                best?.command && el("pre", {}, best.command),
                best?.command && best.node &&
                    el("p", { class: "muted" }, `Run it on ${best.node}.`),
                best?.worst_target && el("p", { class: "muted" },
                    `Of all targets, ${best.worst_target} loses the most performance: ` +
                        `${formatPct(best.worst_perf_loss_pct)}.`)),
            best && tiles([
                { label: "Work per joule", value: formatPct(best.gain_pct, true),
                    note: isMeasured(best.gain_ci95_pct) &&
                        `± ${formatNumber(best.gain_ci95_pct, 2)} points at 95 % confidence` },
                { label: "Performance", value: formatPct(speedChange(best), true),
                    note: isMeasured(best.perf) && curve.perf_unit &&
                        formatQuantity(best.perf, curve.perf_unit) },
                ...isMeasured(best.job_slowdown_pct)
                    ? [{ label: "Time of each job", value: formatPct(best.job_slowdown_pct, true) }]
                    : [],
                ...isMeasured(best.power_w) ? [{ label: "Power", value: formatPower(best.power_w),
                    note: `At the ${curve.boundary} boundary${boundary && `, with ${boundary}`}` }]
                        : [],
            ]),
        ];
    }

    /** @param {SweepCurve} curve */
    function modelText({ model, baseline_active: line, model_reason: reason }) {
        const term = (/** @type {number} */ factor, /** @type {string} */ of) =>
            ` ${factor < 0 ? MINUS : "+"} ${formatNumber(Math.abs(factor))} ${of}`;
        const fit = model ?? line;
        if (!fit) return reason && `There is no model: ${reason}.`;
        const error =
            `Its error is ${formatQuantity(fit.rmse_w, "W", 3)} (${formatPct(fit.rmse_pct)}).`;
        if (!model) return line &&
            `W = ${formatNumber(line.baseline_w)}${term(line.unit_w, "× busy threads")}. ${error}`;
        const base = `W = ${formatNumber(model.w0_w)}`;
        const upper = model.kind === "piecewise"
            ? ` below ${model.ft_mhz} MHz, and from there ` +
                `${base}${term(model.a1, "f")}${term(model.a2, `(f ${MINUS} ${model.ft_mhz})²`)}`
            : isMeasured(model.uncore_step_w)
                ? `, and ${formatQuantity(model.uncore_step_w, "W")} more from ` +
                    `${model.uncore_step_mhz} MHz` : "";
        return [
            `${base}${term(model.b1, "f")}${upper}. ${error}`,
            Object.keys(model.at).length > 0 && ` It holds at ${words(model.at)}.`,
            model.points_left_out > 0 &&
                ` It leaves out ${counted(model.points_left_out, "clock")}.`,
        ];
    }

    /**
     * @param {SweepAnswer} answer
     * @param {SweepCurve} curve
     */
    function charts(answer, curve) {
        const baseline = curve.baseline?.setting ?? curve.reference;
        const choices = choicesOf(answer, curve);
        const others = curve === answer
            ? answer.targets.filter(({ points }) => points).slice(0, 100) : [];
        const power = sweepCharts.power(curve);
        const trade = sweepCharts.trade(curve, others);
        /** @type {[string, SweepSetting | null][]} */
        const optima = choices.map(({ name, choice }) => [name, choice.setting]);
        const front = sweepCharts.front(curve, optima, baseline);
        return [
            el("div", { class: "columns" },
                power && card(curve.model || curve.baseline_active ? "Power and its model"
                    : "Power", power, el("p", { class: "muted" }, modelText(curve))),
                trade && card("What each setting gains and costs", trade)),
            (front || choices.length > 0) &&
                card("Pareto front and optima", front, choices.length > 0 && table([
                { title: "Best for", value: ({ name }) => name },
                { title: "Setting", value: ({ choice }) => words(choice.setting) },
                change("Work per joule", ({ choice }) => choice.gain_pct),
                change("Performance", ({ choice }) => speedChange(choice)),
                { title: "Power", unit: "W", value: ({ choice }) => choice.power_w },
            ], choices,
                { caption: `Changes are from the baseline: ${words(baseline)}. EDP is energy × ` +
                    `time, and ED²P energy × time².` })),
        ];
    }

    /** @param {SweepCurve} curve */
    function packingCards({ effects = [], mix }) {
        return [
            effects.length > 0 && card("What the other settings change", table([
                { title: "Setting", value: ({ key, from, to }) =>
                    `${key}, from ${from ?? "unset"} to ${to ?? "unset"}` },
                change("Energy per job", (effect) => effect.energy_pct),
                change("Performance", (effect) => effect.perf_pct),
                change("Power", (effect) => effect.power_pct),
                { title: "Pairs compared", value: (effect) => effect.pairs },
            ], effects)),
            isMeasured(mix?.energy_j) && card("The mix of workloads", el("p", {},
                `With each part at its best packing, it takes an estimated ` +
                    `${formatQuantity(mix.energy_j / 3.6e6, "kWh")}.`)),
        ];
    }

    /** @param {SweepCurve} curve */
    function pointsCard(curve) {
        const within = (/** @type {Measured} */ mean, /** @type {Measured} */ half) =>
            [formatNumber(mean),
                isMeasured(half) && el("span", { class: "muted" }, ` ± ${formatNumber(half, 2)}`)];
        /** @type {Column<SweepPoint>[]} */
        const columns = [
            { title: "Setting", value: (point) => words(point.setting) },
            { title: "Clock reached", unit: "MHz", value: (point) => point.achieved_mhz },
            { title: "Runs", value: (point) => point.repeats },
            { title: "Performance", unit: curve.perf_unit, value: (point) => point.perf,
                show: (point) => within(point.perf, point.ci95) },
            { title: "Power", unit: "W", value: (point) => point.power_w,
                show: (point) => within(point.power_w, point.power_ci95_w) },
            { title: "Time of a job", unit: "s", value: (point) => point.job_time_s },
            { title: "Efficiency", unit: efficiencyUnit(curve),
                value: (point) => efficiency(curve, point) },
            { title: "Marks", value: marks },
        ];
        const caption = curve.points.length < curve.point_count
            ? `The report holds ${formatCount(curve.points.length)} of ` +
                `${formatCount(curve.point_count)} settings, among them the Pareto front and ` +
                `the optima.`
            : curve.points.some(({ ci95 }) => isMeasured(ci95))
                ? "Means, with 95 % confidence intervals." : undefined;
        return curve.points.length > 0 && card("Settings",
            table(columns.filter(({ value }) => curve.points.some((point) => value(point))),
                curve.points, { caption, limit: 12 }));
    }

    /**
     * @param {string} name
     * @param {SweepAnswer} answer
     */
    function fleetCards(name, { targets, budget, perf_unit }) {
        return [
            targets.length > 0 && card("Each target's most efficient setting", table([
                { title: "Target", value: ({ target }) => target ?? "",
                    show: ({ target }) => pageLink(target, "sweeps", name, target ?? "") },
                { title: "Setting", value: (target) => words(target.best_efficiency?.setting) },
                change("Work per joule", (target) => target.best_efficiency?.gain_pct),
                change("Performance", (target) => speedChange(target.best_efficiency)),
                { title: "Power", unit: "W", value: (target) => target.best_efficiency?.power_w },
            ], targets, { limit: 16 })),
            budget && card(`Sharing a budget of ${formatPower(budget.budget_w)}`,
                el("p", {}, budget.feasible
                    ? `These settings draw ${formatPower(budget.power_w)}, and the slowest ` +
                        `target reaches ${formatQuantity(budget.slowest_perf, perf_unit)}.`
                    : [badge("Too small", "critical"),
                        " Even the settings of least power exceed it."]),
                table([
                    { title: "Target", value: (share) => share.target },
                    { title: "Setting", value: (share) => words(share.setting) },
                    { title: "Performance", unit: perf_unit, value: (share) => share.perf },
                    { title: "Power", unit: "W", value: (share) => share.power_w },
                ], budget.targets, { limit: 16 })),
        ];
    }

    /**
     * @param {Saved<SweepAnswer>[]} entries
     * @param {string} [name]
     * @param {string} [target]
     */
    function find(entries, name, target) {
        const entry = name ? entries.find((one) => one.name === name) : entries[0];
        const curve = target === undefined ? entry?.answer
            : entry?.answer.targets.find((one) => one.target === target && one.points);
        return entry && curve && { entry, curve };
    }

    /**
     * @param {Saved<SweepAnswer>[]} entries
     * @param {string[]} parts
     */
    function draw(entries, ...parts) {
        const found = find(entries, ...parts);
        if (!found) return null;
        const { entry, curve, entry: { answer, name = "" } } = found;
        const whole = curve === answer;
        // Packings have no mean over their targets, so the first one is drawn.
        const drawn = curve.points.length === 0 && answer.targets[0]?.points ? answer.targets[0]
            : curve;
        const scope = !whole ? ["Only ", el("strong", {}, curve.target), ", of ",
            pageLink(counted(answer.targets.length, "target"), "sweeps", name), ". "]
            : answer.targets.length > 0
                ? `The figures are the ${drawn === curve ? "mean" : "median"} of ` +
                    `${counted(answer.targets.length, "target")}. `
                : curve.target && `The target is ${curve.target}. `;
        return [
            heading("Sweeps",
                "The setting that does the most work per joule, and what it costs in speed. ", 
                answer.benchmark && `The benchmark is ${answer.benchmark}. `, scope,
                    savedOrigin(entry)),
            pageTabs("sweeps",
                entries.map((one) => ({
                    key: one.name ?? "",
                    label: [one.answer.benchmark, one.name].filter(Boolean).join(" · "),
                })), name),
            recommendation(answer, curve),
            warningsCard(curve.warnings ? curve : answer),
            drawn !== curve &&
                [fleetCards(name, answer), el("h2", {}, `The packings of ${drawn.target}`)],
            charts(answer, drawn),
            packingCards(drawn),
            whole && drawn === curve && fleetCards(name, answer),
            notesCard(answer),
            pointsCard(drawn),
        ];
    }

    addView({
        route: "sweeps", section: "sweeps", menu: "Sweeps", order: 40, draw,
        has: (entries, ...parts) => Boolean(find(entries, ...parts)),
    });
}
