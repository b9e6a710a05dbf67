// The answer of a sweep: its shape, and its settings and efficiencies in words and units.
"use strict";

/**
 * docs/fit.md and docs/packing.md describe these.
 * @typedef {Record<string, number | string>} SweepSetting
 * @typedef {{setting: SweepSetting, perf: Measured, ci95: Measured, power_w: Measured,
 *            power_ci95_w?: Measured, efficiency?: Measured, efficiency_ci95?: Measured,
 *            gain_pct?: Measured, perf_loss_pct?: Measured, achieved_mhz: Measured,
 *     repeats: number,
 *            pareto: boolean | null, plateau?: boolean, glitch?: boolean, jobs?: Measured,
 *            threads?: Measured, job_time_s?: Measured, energy_per_job_j?: Measured}} SweepPoint
 * @typedef {{setting: SweepSetting | null, perf?: Measured, power_w?: Measured, gain_pct: Measured,
 *            gain_ci95_pct?: Measured, perf_loss_pct: Measured, job_slowdown_pct?: Measured,
 *            command?: string | null, node?: string | null, summary?: string, verdict?: string,
 *            worst_target?: string | null, worst_perf_loss_pct?: Measured}} SweepChoice
 * @typedef {{kind: string, knob: string, at: SweepSetting, w0_w: number, b1: number, a1: number,
 *            a2: number, ft_mhz: number, uncore_step_w?: Measured, uncore_step_mhz?: Measured,
 *            rmse_w: number, rmse_pct: number, points: number, points_left_out: number,
 *            plateau_mhz: Measured, plateau_w: Measured}} SweepModel
 * @typedef {object} SweepCurve
 * @property {string | null} target
 * @property {string | null} boundary
 * @property {string | null} perf_unit
 * @property {string | null} reason
 * @property {SweepPoint[]} points
 * @property {number} point_count
 * @property {SweepModel | null} model
 * @property {string | null} [model_reason]
 * @property {{baseline_w: number, unit_w: number, rmse_w: number,
 *     rmse_pct: number} | null} [baseline_active]
 * @property {{kind: string, setting: SweepSetting} | null} [baseline]
 * @property {SweepSetting | null} [reference]
 * @property {SweepChoice | null} recommendation
 * @property {SweepChoice | null} best_efficiency
 * @property {SweepChoice | null} best_edp
 * @property {SweepChoice | null} best_ed2p
 * @property {SweepChoice | null} best_within_slowdown
 * @property {SweepChoice | null} [best_window]
 * @property {SweepChoice | null} [best_perf]
 * @property {{key: string, from: unknown, to: unknown, energy_pct: Measured, perf_pct: Measured,
 *             power_pct: Measured, pairs: number}[]} [effects]
 * @property {{energy_j: Measured} | null} [mix]
 * @property {string[]} [warnings]
 */

const sweepAnswers = (() => {
    /** @type {Record<string, [string, string]>} */
    const KNOBS = {
        "gpu-clock": ["GPU clock", "MHz"], "gpu-power-cap": ["GPU power cap", "W"],
        "cpu-clock": ["CPU clock", "MHz"], "cpu-uncore": ["Uncore clock", "MHz"],
        "cpu-power-cap": ["CPU power cap", "W"],
    };
    const J_PER_KWH = 3.6e6;

    /** @param {SweepSetting | null | undefined} setting */
    function words(setting) {
        if (!setting) return MISSING;
        const packed = ["jobs", "cores"].filter((key) => typeof setting[key] === "number");
        const others = Object.keys(setting).filter((key) => !packed.includes(key))
            .sort((a, b) => Number(Object.hasOwn(KNOBS, b)) - Number(Object.hasOwn(KNOBS, a)) ||
                naturalOrder(a, b));
        return [
            packed.map((key) => counted(Number(setting[key]), key.slice(0, -1))).join(" × "),
            ...others.map((key) => Object.hasOwn(KNOBS, key)
                ? `${key} ${setting[key]} ${KNOBS[key][1]}` : `${key}=${setting[key]}`),
        ].filter(Boolean).join(", ") || "default";
    }

    /** @param {SweepCurve} curve */
    function isPacking(curve) {
        return "baseline_active" in curve;
    }

    /** @param {SweepCurve} curve */
    function efficiencyUnit(curve) {
        if (isPacking(curve) && curve.perf_unit === "jobs/h") return "jobs/kWh";
        if (curve.perf_unit === "1/s") return "runs/kWh";
        return `${curve.perf_unit ?? "performance"} per W`;
    }

    /**
     * @param {SweepCurve} curve
     * @param {Measured} perWatt
     */
    function inUnit(curve, perWatt) {
        return isMeasured(perWatt) && curve.perf_unit === "1/s" ? perWatt * J_PER_KWH : perWatt;
    }

    /**
     * @param {SweepCurve} curve
     * @param {SweepPoint} point
     */
    function efficiency(curve, point) {
        if (!isPacking(curve)) return inUnit(curve, point.efficiency);
        const value = curve.perf_unit === "jobs/h"
            ? J_PER_KWH / (point.energy_per_job_j ?? NaN)
                : (point.perf ?? NaN) / (point.power_w ?? NaN);
        return isMeasured(value) ? value : null;
    }

    /** @param {SweepPoint} point */
    function marks(point) {
        return [point.pareto && "Pareto front", point.plateau && "plateau",
            point.glitch && "glitch"]
            .filter(Boolean).join(", ");
    }

    return { KNOBS, words, isPacking, inUnit, efficiency, efficiencyUnit, marks };
})();
