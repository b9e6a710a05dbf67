// Rack power and carbon: the last days of the recording, and accounts that were saved.
"use strict";

{
    /**
     * docs/energy.md describes these.
     * @typedef {{name: string, energy_kwh: Measured, mean_power_w: Measured, median_w: Measured,
     *            p75_w: Measured, server_mean_w?: Measured, coverage: number,
     *     reason: string | null,
     *            estimated_kwh: Measured, facility_kwh: Measured, facility_coverage: Measured,
     *            cost: Measured, cost_coverage: Measured, carbon_kg: Measured,
     *            carbon_coverage: Measured}} AccountRow
     * @typedef {{from: string, step_s: number, power_w: Measured[], carbon_g_per_kwh: Measured[],
     *            racks: {name: string, power_w: Measured[]}[]}} AccountTrace
     * @typedef {AccountRow & {from: string, to: string, duration_s: number,
     *     boundary: string | null,
     *           pue_basis: string | null, price_basis: string | null, carbon_basis: string | null,
     *           by?: string, rows?: AccountRow[], rows_left_out?: number, subsystems: AccountRow[],
     *           trace: AccountTrace, warnings: string[], notes: string[]}} Account
     */

    const MOST_LINES = 8;
    const largest = (/** @type {Measured[]} */ values) =>
        values.filter(isMeasured).reduce((a, b) => Math.max(a, b), 0);

    /** @param {Account} account */
    function figures(account) {
        /**
         * @type {(label: string, value: Measured, unit: string, coverage: Measured,
         *     basis: string) => Parameters<typeof tiles>[0][0]}
         */
        const amount = (label, value, unit, coverage, basis) => ({
            label, value: formatQuantity(value, unit),
            note: [basis, coverage !== 1 && el("div", {},
                badge(isMeasured(value) ? `Partial: ${formatCoverage(coverage)}` : "Unknown",
                    "warning"))],
        });
        return tiles([
            amount("Energy", account.energy_kwh, "kWh", account.coverage,
                account.boundary ? `At the ${account.boundary} boundary`
                    : "The boundary is not stated"),
            { label: "Mean power", value: formatPower(account.mean_power_w),
                note: isMeasured(account.mean_power_w)
                    ? isMeasured(account.median_w) && `Median ${formatPower(account.median_w)}`
                    : "Unknown, since a feed was never read" },
            ...account.pue_basis
                ? [amount("Facility energy", account.facility_kwh, "kWh", account.facility_coverage,
                capitalised(account.pue_basis))] : [],
            ...account.price_basis
                ? [amount("Cost", account.cost, "", account.cost_coverage,
                capitalised(account.price_basis))] : [],
            account.carbon_basis ? amount("Carbon, as CO₂eq", account.carbon_kg, "kg",
                account.carbon_coverage, capitalised(account.carbon_basis))
                : { label: "Carbon", value: MISSING,
                    note: "It needs --carbon, or \"carbon\" in the site file" },
            { label: "Coverage", value: formatCoverage(account.coverage),
                note: "Of the meters and the window" },
        ]);
    }

    /**
     * Lines over time, with a gap wherever a value is unknown.
     * @param {AccountTrace} trace
     * @param {[string, string]} axis its name and unit
     * @param {{name: string, values: Measured[]}[]} lines
     */
    function overTime(trace, [quantity, unit], lines, height = 320) {
        const time = (/** @type {number} */ i) => Date.parse(trace.from) + i * trace.step_s * 1000;
        const lone = lines.length === 1;
        const series = lines.map(({ name, values }, n) => ({
            type: "line", name, showAllSymbol: true, symbol: "circle",
            lineStyle: { width: 1.5, type: ["solid", "dashed", "dotted"][Math.floor(n / 3)] },
            areaStyle: lone ? { opacity: 0.12 } : undefined,
            // A value between two gaps has no line to show it.
            data: values.map((value, i) => ({
                value: [time(i + 0.5), value],
                symbol: isMeasured(values[i - 1]) || isMeasured(values[i + 1]) ? "none" : "circle",
            })),
        }));
        return chart({
            label: `${quantity} over time`, height,
            option: {
                xAxis: timeAxis({ min: time(0), max: time(trace.power_w.length),
                    axisLabel: { formatter: { day: "{d} {MMM}" } } }),
                yAxis: yAxis(quantity, unit, { scale: false }), tooltip: { trigger: "axis" },
                ...lone ? { series } : legendBelow(series),
            },
            tip: (/** @type {{seriesName: string, value: number[]}[]} */ points) => [
                formatTime(points[0].value[0], trace.step_s < 120),
                ...points.map(({ seriesName, value }) =>
                    `${seriesName}: ${formatQuantity(value[1], unit)}`),
            ],
        });
    }

    /**
     * @param {AccountTrace} trace
     * @param {{name: string, power_w: Measured[]}[]} loads
     */
    function powerChart(trace, loads) {
        const { unit, of } = powerUnit(largest(loads.flatMap(({ power_w }) => power_w)));
        return loads.some(({ power_w }) => power_w.some(isMeasured))
            ? overTime(trace, ["Power", unit],
                loads.map(({ name, power_w }) => ({ name, values: power_w.map(of) })))
            : el("p", {}, "There is no time at which all of its meters were read.");
    }

    /** @param {Account} account */
    function racksCard({ trace, rows = [] }) {
        const groups = Array.from({ length: Math.ceil(trace.racks.length / MOST_LINES) },
            (_, i) => trace.racks.slice(i * MOST_LINES, (i + 1) * MOST_LINES));
        const place = el("div");
        const show = (/** @type {number} */ i) => fill(place, powerChart(trace, groups[i]));
        if (trace.racks.length < 2) return null;
        show(0);
        const names = groups.map((group) =>
            [...new Set([group[0], group[group.length - 1]])].map(({ name }) => name).join(" to "));
        return card("Each rack's power", groups.length > 1 &&
            el("div", { class: "controls" }, picker("Racks", names, show)), place,
            rows.length > trace.racks.length && el("p", { class: "muted" },
                `Only the first ${counted(trace.racks.length, "rack")} are drawn.`));
    }

    /**
     * @param {string} kind
     * @param {AccountRow[]} rows
     */
    function rowsCard(kind, rows, leftOut = 0) {
        const { unit, of } = powerUnit(largest(rows.map((row) => row.mean_power_w)));
        /** @type {(value: Measured, coverage: Measured, row: AccountRow) => Child} */
        const rated = (value, coverage, row) => [formatNumber(value),
            isMeasured(value) && Number(coverage) < row.coverage &&
                el("span", { class: "muted" }, ` (${formatCoverage(coverage)})`)];
        /** @type {Column<AccountRow>[]} */
        const columns = [
            { title: capitalised(kind), value: (row) => row.name },
            { title: "Energy", unit: "kWh", value: (row) => row.energy_kwh },
            { title: "Mean", unit, value: (row) => of(row.mean_power_w) },
            { title: "Median", unit, value: (row) => of(row.median_w) },
            { title: "P75", unit, value: (row) => of(row.p75_w) },
            { title: "Per server", unit: "W", value: (row) => row.server_mean_w },
            { title: "Cost", value: (row) => row.cost,
                show: (row) => rated(row.cost, row.cost_coverage, row) },
            { title: "CO₂eq", unit: "kg", value: (row) => row.carbon_kg,
                show: (row) => rated(row.carbon_kg, row.carbon_coverage, row) },
            { title: "Coverage", value: (row) => row.coverage,
                show: (row) => formatCoverage(row.coverage) },
            { title: "What is missing", value: (row) => row.reason, show: (row) => row.reason },
        ];
        const used =
            columns.filter(({ value }) => rows.some((row) => (value(row) ?? null) !== null));
        return rows.length > 0 && card(`By ${kind}`, table(used, rows,
            { limit: 25,
                caption: leftOut > 0
                ? `${formatCount(leftOut)} more are in the total, but not in this table.`
                : undefined }));
    }

    /**
     * @param {Saved<Account>[]} entries
     * @param {string} [name]
     */
    function find(entries, name) {
        return name ? entries.find((entry) => entry.name === name) : entries[0];
    }

    /**
     * @param {Saved<Account>[]} entries
     * @param {string} [name]
     */
    function draw(entries, name) {
        const entry = find(entries, name);
        if (!entry) return null;
        const { answer: account, answer: { trace } } = entry;
        const varies = new Set(trace.carbon_g_per_kwh).size > 1;
        return [
            heading("Rack power and carbon",
                `From ${formatTime(account.from)} to ${formatTime(account.to)} ` +
                    `(${formatDuration(account.duration_s)}). `,
                savedOrigin(entry) ?? "This is the end of the recording."),
            pageTabs("racks",
                entries.map((one) =>
                ({ key: one.name ?? "", label: one.name ?? "Latest readings" })), entry.name ?? ""),
            figures(account),
            account.reason &&
                card(null, el("p", {}, badge("Partial", "warning"), " ", asSentence(account.reason),
                isMeasured(account.estimated_kwh) &&
                    ` At the mean power, the whole window is an estimated ` +
                        `${formatQuantity(account.estimated_kwh, "kWh")}.`)),
            warningsCard(account),
            card("Total power", powerChart(trace, [{ name: "Total", power_w: trace.power_w }]),
                el("p", { class: "muted" },
                    `Means over ${formatDuration(trace.step_s)}. The line breaks where a meter ` +
                        `went unread.`)),
            racksCard(account),
            varies && card("The grid's carbon intensity",
                overTime(trace, ["Intensity", "g CO₂eq/kWh"],
                    [{ name: "Intensity", values: trace.carbon_g_per_kwh }], 220)),
            rowsCard(account.by ?? "", account.rows ?? [], account.rows_left_out),
            account.subsystems.length > 1 && rowsCard("subsystem", account.subsystems),
            notesCard(account),
            el("p", { class: "muted screen-only" }, "To add another window: ",
                el("code", {}, "rackdyno energy --from TIME --to TIME --save NAME")),
        ];
    }

    addView({
        route: "racks", section: "racks", menu: "Racks", order: 50, draw,
        has: (entries, name) => Boolean(find(entries, name)),
    });
}
