// The charts of a sweep: power with its model, the trade along the knob, and the Pareto front.
"use strict";

const sweepCharts = (() => {
    const { KNOBS, words, isPacking, inUnit, efficiency, efficiencyUnit, marks } = sweepAnswers;
    const SYMBOLS = ["circle", "diamond", "triangle", "rect", "roundRect"];
    const MOST_LINES = 8;

    /** @param {SweepCurve} curve */
    function tipOf(curve) {
        return (/** @type {{data: {point: SweepPoint}}} */ { data: { point } }) => [
            words(point.setting),
            `Performance ${formatQuantity(point.perf, curve.perf_unit)}`,
            `Power ${formatQuantity(point.power_w, "W")}`,
            `Efficiency ${formatQuantity(efficiency(curve, point), efficiencyUnit(curve))}`,
            capitalised(marks(point)),
        ];
    }

    /**
     * What the curve runs along: the model's clock, else the knob or number with the most values.
     * @param {SweepCurve} curve
     */
    function axisOf(curve) {
        const keys = [...new Set(curve.points.flatMap(({ setting }) => Object.keys(setting)))];
        const ranked = keys.map((key) => ({
            key, isKnob: Object.hasOwn(KNOBS, key),
            count: new Set(curve.points.map(({ setting }) =>
                setting[key]).filter(Number.isFinite)).size,
        })).filter(({ count }) => count > 1)
            .sort((a, b) => Number(b.isKnob) - Number(a.isKnob) || b.count - a.count);
        const key = curve.model?.knob ?? ranked[0]?.key;
        if (key === undefined) return null;
        const [name, unit] = Object.hasOwn(KNOBS, key) ? KNOBS[key] : [key, null];
        return {
            key, option: xAxis(name, unit),
            of: (/** @type {SweepPoint} */ point) => Number(point.setting[key] ?? NaN),
        };
    }

    /**
     * The points along `key`, by what else is set.
     * @param {SweepPoint[]} points
     * @param {string} key
     */
    function linesAlong(points, key) {
        /** @type {Map<string, SweepPoint[]>} */
        const lines = new Map();
        for (const point of points.filter(({ setting }) => typeof setting[key] === "number")) {
            const name =
                words(Object.fromEntries(Object.entries(point.setting).filter(([k]) => k !== key)));
            lines.set(name, [...lines.get(name) ?? [], point]);
        }
        for (const line of lines.values()) line.sort((a, b) =>
            Number(a.setting[key]) - Number(b.setting[key]));
        return lines;
    }

    /**
     * @param {SweepPoint[]} points
     * @param {(point: SweepPoint) => Measured} x
     * @param {(point: SweepPoint) => Measured} y
     */
    function dataOf(points, x, y) {
        return points.map((point) => ({ value: [x(point), y(point)], point }))
            .filter(({ value }) => value.every(isMeasured));
    }

    /**
     * @param {Measured} x
     * @param {Measured} mean
     * @param {Measured} half
     */
    function around(x, mean, half) {
        return [x, (mean ?? NaN) - (half ?? NaN), (mean ?? NaN) + (half ?? NaN)];
    }

    /**
     * @param {SweepModel} model
     * @param {number} mhz
     */
    function modelPower(model, mhz) {
        if (model.kind === "linear") {
            const step_w = mhz >= (model.uncore_step_mhz ?? Infinity) ? model.uncore_step_w ?? 0
                : 0;
            return model.w0_w + model.b1 * mhz + step_w;
        }
        return mhz < model.ft_mhz ? model.w0_w + model.b1 * mhz
            : model.w0_w + model.a1 * mhz + model.a2 * (mhz - model.ft_mhz) ** 2;
    }

    /**
     * Over the clocks that it was fitted to, and no further.
     * @param {SweepModel} model
     * @param {SweepPoint[]} line
     */
    function modelData(model, line) {
        const clocks = line.filter(({ plateau }) => !plateau || model.points_left_out === 0)
            .map(({ setting }) => Number(setting[model.knob]));
        const [low, high] = [Math.min(...clocks), Math.max(...clocks)];
        const between = Array.from({ length: 100 }, (_, i) => low + (high - low) * i / 100);
        return [...between,
            ...clocks].sort((a, b) => a - b).map((mhz) => [mhz, modelPower(model, mhz)]);
    }

    /** @param {ReturnType<typeof dataOf>} data */
    function glitchSeries(data) {
        return { type: "scatter", name: "Glitch", symbol: "emptyTriangle", symbolSize: 9,
            itemStyle: { color: colours().critical }, data };
    }

    /** @param {number[][]} data */
    function modelSeries(data) {
        const color = colours().text;
        return { type: "line", name: "Model", data, silent: true, symbol: "none", z: 3,
            itemStyle: { color }, lineStyle: { color, width: 1.5 } };
    }

    /** @param {SweepCurve} curve */
    function packingPower(curve) {
        const busy = (/** @type {SweepPoint} */ point) =>
            (point.jobs ?? NaN) * (point.threads ?? NaN);
        const data = dataOf(curve.points, busy, (point) => point.power_w);
        const fit = curve.baseline_active;
        const most = Math.max(...data.map(({ value }) => Number(value[0])));
        return data.length > 0 && chart({
            label: "Power against the number of busy threads", height: 360, tip: tipOf(curve),
            option: {
                xAxis: xAxis("Busy threads", "jobs × threads", { scale: false }),
                    yAxis: yAxis("Power", "W"),
                ...legendBelow([
                    { type: "scatter", name: "Measured", symbolSize: 9, data },
                    ...fit ? [modelSeries([0,
                        most].map((n) => [n, fit.baseline_w + fit.unit_w * n]))] : [],
                ]),
            },
        });
    }

    /** @param {SweepCurve} curve */
    function power(curve) {
        if (isPacking(curve)) return packingPower(curve);
        const axis = axisOf(curve);
        if (!axis) return false;
        const { series: palette, muted } = colours();
        const lines = linesAlong(curve.points, axis.key);
        const all = [...lines.values()].flat();
        const at = (/** @type {SweepPoint[]} */ points) =>
            dataOf(points, axis.of, (point) => point.power_w);
        const named = lines.size > 1 && lines.size <= MOST_LINES;
        /** @type {[string, SweepPoint[]][]} */
        const groups = named ? [...lines] : [["Measured", all]];
        const series = [
            ...groups.map(([name, points], i) => ({
                type: named ? "line" : "scatter", name, symbol: SYMBOLS[i % SYMBOLS.length],
                    symbolSize: 7,
                itemStyle: { color: palette[i] }, lineStyle: { width: 1 },
                data: at(points.filter(({ plateau, glitch }) => !plateau && !glitch)),
            })),
            { type: "scatter", name: "Plateau", symbol: "emptyCircle", symbolSize: 6,
                itemStyle: { color: muted },
                data: at(all.filter(({ plateau, glitch }) => plateau && !glitch)) },
            glitchSeries(at(all.filter(({ glitch }) => glitch))),
            modelSeries(curve.model ? modelData(curve.model, lines.get(words(curve.model.at)) ?? [])
                : []),
            intervalSeries(all.map((point) =>
                around(axis.of(point), point.power_w, point.power_ci95_w)), muted),
        ];
        return chart({
            label: `Power against ${axis.key}`, height: 360, tip: tipOf(curve),
            option: { xAxis: axis.option, yAxis: yAxis("Power", "W"),
                ...legendBelow(series.filter(({ data }) => data.length > 0)) },
        });
    }

    /**
     * Along the line that holds the most efficient setting. `others` are a fleet's targets.
     * @param {SweepCurve} curve
     * @param {SweepCurve[]} others
     */
    function trade(curve, others) {
        const axis = isPacking(curve) ? null : axisOf(curve);
        const best = words(curve.best_efficiency?.setting);
        if (!axis) return null;
        const lines = [...linesAlong(curve.points, axis.key)];
        const found = lines.find(([, points]) =>
            points.some(({ setting }) => words(setting) === best)) ?? lines[0];
        if (!found?.[1].some(({ gain_pct }) => isMeasured(gain_pct))) return null;
        const { series: palette, muted } = colours();
        const sound = (/** @type {SweepPoint[]} */ points) =>
            points.filter(({ glitch }) => !glitch);
        const gains = (/** @type {SweepPoint[]} */ points) =>
            dataOf(sound(points), axis.of, (point) => point.gain_pct);
        const bestAt = curve.best_efficiency?.setting?.[axis.key];
        const plot = chart({
            label: `Work per joule and performance against ${axis.key}`, height: 360,
            tip: ({ data: { point } }) =>
                [words(point.setting), `Work per joule ${formatPct(point.gain_pct, true)}`,
                `Performance ${formatPct(-point.perf_loss_pct, true)}`],
            option: {
                xAxis: axis.option, yAxis: yAxis("Change from the baseline", "%", { nameGap: 24 }),
                ...legendBelow([
                    { type: "line", name: "Work per joule", symbol: "circle", symbolSize: 5,
                        showAllSymbol: true, z: 4,
                        itemStyle: { color: palette[0] }, data: gains(found[1]),
                        markLine: { silent: true, symbol: "none", lineStyle: { color: muted },
                            label: { formatter: "most efficient", color: muted,
                                position: "end" },
                            data: typeof bestAt === "number" ? [{ xAxis: bestAt }] : [] } },
                    { type: "line", name: "Performance", symbol: "diamond", symbolSize: 6,
                        showAllSymbol: true, z: 3,
                        itemStyle: { color: palette[1] }, lineStyle: { type: "dashed" },
                        data: dataOf(sound(found[1]), axis.of,
                            (point) => -(point.perf_loss_pct ?? NaN)) },
                    ...others.map(({ points }) => ({
                        type: "line", name: "Single targets", silent: true, symbol: "none",
                        itemStyle: { color: muted }, lineStyle: { width: 1, opacity: 0.35 },
                        data: gains(linesAlong(points, axis.key).get(found[0]) ?? []),
                    })),
                ]),
            },
        });
        return [plot, lines.length > 1 && el("p", { class: "muted" }, `At ${found[0]}.`)];
    }

    /**
     * @param {SweepCurve} curve
     * @param {[string, SweepSetting | null | undefined][]} optima
     * @param {SweepSetting | null | undefined} baseline
     */
    function front(curve, optima, baseline) {
        const { series: palette, muted, text } = colours();
        const at = (/** @type {SweepPoint[]} */ points) =>
            dataOf(points, (point) => point.perf, (point) => efficiency(curve, point));
        if (at(curve.points).length === 0) return false;
        const ringed = curve.points.map((point) => ({
            point, name: optima.filter(([, setting]) => setting &&
                words(setting) === words(point.setting))
                .map(([name]) => name).join(", "),
        })).filter(({ name }) => name);
        const series = [
            { type: "line", name: "Pareto front", symbol: "circle", symbolSize: 7,
                showAllSymbol: true,
                itemStyle: { color: palette[0] },
                data: at(curve.points.filter(({ pareto }) => pareto).sort((a, b) =>
                    Number(a.perf) - Number(b.perf))) },
            { type: "scatter", name: "Other settings", symbolSize: 7,
                itemStyle: { color: muted, opacity: 0.7 },
                data: at(curve.points.filter(({ pareto, glitch }) => !pareto && !glitch)) },
            glitchSeries(at(curve.points.filter(({ glitch }) => glitch))),
            ...ringed.map(({ point, name }, i) => ({
                type: "scatter", name, symbol: SYMBOLS[(i + 1) % SYMBOLS.length], symbolSize: 16,
                    z: 5, data: at([point]),
                itemStyle: { color: palette[(i + 1) % palette.length], borderColor: text,
                    opacity: 1 },
            })),
            { type: "scatter", name: "Baseline", symbolSize: 24, z: 4,
                itemStyle: { color: "transparent", borderColor: text, borderWidth: 1.5 },
                data: at(curve.points.filter(({ setting }) =>
                    words(setting) === words(baseline))) },
            intervalSeries(curve.points.map((point) => 
                around(point.perf, efficiency(curve, point), inUnit(curve, point.efficiency_ci95))),
                    muted),
        ];
        return chart({
            label: "Efficiency against performance, with the Pareto front and the optima",
                height: 400, tip: tipOf(curve),
            option: { xAxis: xAxis("Performance", curve.perf_unit ?? "as given"),
                yAxis: yAxis("Efficiency", efficiencyUnit(curve)),
                ...legendBelow(series.filter(({ data }) => data.length > 0)) },
        });
    }

    return { power, trade, front };
})();
