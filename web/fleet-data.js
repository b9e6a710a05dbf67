// The fleet's groups and series, unpacked from the columns that src/report/fleet.c writes.
"use strict";

/** @typedef {{exponent: number, text: string} | null} Packed */
/** @typedef {"metric" | "clock_mhz" | "power_w" | "memory_power_w" | "temp_c"} Quantity */

/**
 * @typedef {object} Correlation
 * @property {Quantity} of
 * @property {Quantity} with
 * @property {Measured} pooled
 * @property {Measured} between
 * @property {Measured} within
 * @property {boolean} signs_disagree
 */

/**
 * A group of peers, with the keys that `analyze` gives it.
 * @typedef {{benchmark: string, metric: string, unit: string | null, better: string,
 *     cluster: string | null, hardware: string | null, definition: string, setting: string,
 *     origin: string, headline: boolean, current: boolean, estimated: boolean, judged: boolean,
 *     targets: number, runs: number, median: number, p5: number, p95: number,
 *     within_cv_pct: Measured, between_cv_pct: Measured, first: string | null, last: string | null,
 *     correlations: Correlation[], telemetry_correlations: Correlation[],
 *     histogram: {from: number, width: number, counts: number[], below: number, above: number,
 *         least: number, most: number},
 *     earlier_levels: [number | string, number, number | null, number, number, boolean][],
 *     columns: Record<string, Packed>}} Group
 */

/**
 * One part's results in a group. The page holds `shown` of its `runs`, from `first` on in the
 * columns. A node's series of all its pairs has them in `ofPairs` instead.
 * @typedef {{group: Group, index: number, cluster: string, target: string, first: number,
 *     shown: number, runs: number, current: boolean, levelStart: number, level: number,
 *     peerLevel: number, unjudged: string | null, part: string | null,
 *     ofPairs?: Result[]}} Series
 */

/** @typedef {{series: Series, at: number, place: number, time: number, value: number}} Result */

/** @type {Record<string, [string, string]>} */
const READINGS = {
    power_w: ["Power", "W"],
    clock_mhz: ["Clock", "MHz"],
    temp_c: ["Temperature", "°C"],
    memory_power_w: ["Memory power", "W"],
};

/**
 * The numbers of a column, with NaN for what is missing. src/report/fleet_column.h has the format.
 * @param {Packed} packed
 */
function unpackColumn(packed) {
    if (!packed) return new Float64Array();
    const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    const digits = new Uint8Array(128);
    for (let i = 0; i < alphabet.length; i++) digits[alphabet.charCodeAt(i)] = i;
    const { text, exponent } = packed;
    const step = 10 ** Math.abs(exponent);
    const numbers = new Float64Array(text.length);
    let [count, last, code, weight] = [0, 0, 0, 1];
    for (let i = 0; i < text.length; i++) {
        const digit = digits[text.charCodeAt(i)];
        code += (digit & 31) * weight;
        weight *= 32;
        if (digit > 31) continue;
        last += code % 2 ? (code - 1) / 2 : -code / 2;
        numbers[count++] = code === 0 ? NaN : exponent < 0 ? last / step : last * step;
        code = 0;
        weight = 1;
    }
    return numbers.slice(0, count);
}

/**
 * A function that works out its answer once for each argument.
 * @template Key, Value
 * @param {(key: Key) => Value} make
 * @returns {(key: Key) => Value}
 */
function remembered(make) {
    const known = new Map();
    return (key) => {
        if (!known.has(key)) known.set(key, make(key));
        return known.get(key);
    };
}

/**
 * @template Item, Key
 * @param {Iterable<Item>} items
 * @param {(item: Item) => Key} keyOf
 */
function groupedBy(items, keyOf) {
    /** @type {Map<Key, Item[]>} */
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        if (!groups.get(key)?.push(item)) groups.set(key, [item]);
    }
    return groups;
}

const fleet = (() => {
    /**
     * @type {{groups: Group[], words: string[], labels: {key: string, cluster: string, pairs:
     *     number[]}[]}}
     */
    const { groups, words, labels } = report.sections.fleet ?? {
        groups: [],
        words: [],
        labels: [],
    };
    const unpacked = remembered(unpackColumn);
    const keyOf = (/** @type {string | null} */ cluster, /** @type {string} */ target) =>
        `${cluster ?? ""}\n${target}`;
    const nodesOf = (/** @type {string} */ target) => target.split("/")[0].split("+");
    const cell = (
        /** @type {Group} */ group,
        /** @type {string} */ key,
        /** @type {number} */ at,
    ) => unpacked(group.columns[key])[at] ?? NaN;

    const seriesOf = remembered((/** @type {Group} */ group) => {
        let first = 0;
        return Array.from(unpacked(group.columns.target), (word, index) => {
            const get = (/** @type {string} */ key) => cell(group, key, index);
            /** @type {Series} */
            const series = {
                group,
                index,
                first,
                cluster: group.cluster ?? "",
                target: words[word],
                shown: get("shown"),
                runs: get("runs"),
                current: get("current") === 1,
                levelStart: get("level_start"),
                level: get("level"),
                peerLevel: get("peer_level"),
                unjudged: words[get("unjudged")] ?? null,
                part: words[get("part")] ?? null,
            };
            first += series.shown;
            return series;
        });
    });

    /**
     * @param {Series} series
     * @param {number} nth of those that are shown
     * @returns {Result}
     */
    function resultOf(series, nth) {
        const { group, shown, runs, ofPairs } = series;
        if (ofPairs) return ofPairs[nth];
        const at = series.first + nth;
        return {
            series,
            at,
            time: 1000 * cell(group, "time_s", at),
            value: cell(group, "metric", at),
            place: shown === 1 ? runs - 1 : Math.floor((nth * (runs - 1)) / (shown - 1)),
        };
    }

    /** @param {Result} result */
    function runOf({ series: { group, target }, at }) {
        const form = words[cell(group, "run_form", at)];
        if (form[0] === "#") return `${form.slice(1)}/${cell(group, "run_line", at)}`;
        if (form[0] === "=") return form.slice(1);
        const slash = form.indexOf("/");
        return (
            `${form.slice(1, slash)}/${group.benchmark}/${target.replaceAll("/", "@")}` +
            form.slice(slash)
        );
    }

    const resultsOf = (/** @type {Series} */ series) =>
        Array.from({ length: series.shown }, (_, nth) => resultOf(series, nth));

    /** Every series, by the benchmark and target in its runs' ids. */
    const byFolder = remembered(() =>
        groupedBy(
            groups.flatMap(seriesOf),
            ({ group, target }) => `${group.benchmark}/${target.replaceAll("/", "@")}`,
        ),
    );

    /** The results of a run, one for each metric. */
    const resultsOfRun = remembered((/** @type {string} */ id) => {
        const parts = id.split("/");
        const near = byFolder(null).get(parts.slice(1, 3).join("/"));
        const line = parts.length === 2 ? Number(parts[1]) : NaN;
        const whole = Number.isNaN(line) && !near ? words.indexOf(`=${id}`) : -1;
        const candidates =
            near ??
            groups.flatMap((group) => {
                const column = unpacked(group.columns[whole < 0 ? "run_line" : "run_form"]);
                const wanted = whole < 0 ? line : whole;
                return seriesOf(group).filter(({ first, shown }) =>
                    column.subarray(first, first + shown).includes(wanted),
                );
            });
        return candidates.flatMap(resultsOf).filter((result) => runOf(result) === id);
    });

    /**
     * An acknowledgement silences a finding, and heals nothing.
     * @type {Finding[]}
     */
    const findings = ["open", "acknowledged"].flatMap(
        (key) => report.sections.findings?.[key] ?? [],
    );
    const findingsByTarget = groupedBy(findings, ({ cluster, target }) =>
        keyOf(cluster, target ?? ""),
    );

    /**
     * @type {{cluster: string, target: string, benchmark: string, time: number, status: string,
     *     reason: string | null, run: string}[]}
     */
    const failures = (report.sections.targets?.failures ?? []).map(
        (/** @type {any[]} */ [cluster, target, benchmark, seconds, status, reason, run]) => ({
            cluster: cluster ?? "",
            target,
            benchmark,
            time: 1000 * (seconds ?? NaN),
            status,
            reason,
            run,
        }),
    );

    /** For each target and each node, its own series and the names of its GPUs and pairs. */
    const targets = remembered(() => {
        /** @type {Map<string, {series: Series[], members: Set<string>}>} */
        const all = new Map();
        const entry = (/** @type {string | null} */ cluster, /** @type {string} */ target) => {
            const key = keyOf(cluster, target);
            let found = all.get(key);
            if (!found) {
                all.set(key, (found = { series: [], members: new Set() }));
                for (const node of nodesOf(target)) {
                    if (node !== target) entry(cluster, node).members.add(target);
                }
            }
            return found;
        };
        for (const series of groups.flatMap(seriesOf))
            entry(series.cluster, series.target).series.push(series);
        for (const { cluster, target } of [...findings, ...failures])
            if (target) entry(cluster, target);
        return all;
    });

    const labelsOf = remembered(
        (/** @type {string} */ key) =>
            new Map(
                labels
                    .filter((set) => set.key === key)
                    .flatMap(({ cluster, pairs }) =>
                        Array.from(
                            { length: pairs.length / 2 },
                            (_, i) =>
                                /** @type {[string, string]} */ ([
                                    keyOf(cluster, words[pairs[2 * i]]),
                                    words[pairs[2 * i + 1]],
                                ]),
                        ),
                    ),
            ),
    );

    return {
        groups,
        findings,
        failures,
        nodesOf,
        seriesOf,
        resultsOf,
        resultsOfRun,
        runOf,
        labelKeys: [...new Set(labels.map(({ key }) => key))],
        /** Those of the keys whose values differ. */
        groupingKeys: [
            ...new Set(
                labels
                    .filter(({ pairs }) => pairs.some((word, i) => i % 2 && word !== pairs[1]))
                    .map(({ key }) => key),
            ),
        ],
        latest: (/** @type {Series} */ series) => resultOf(series, series.shown - 1),
        reading: (/** @type {Result} */ { series, at }, /** @type {string} */ quantity) =>
            cell(series.group, quantity, at),
        median: (/** @type {Series} */ { group, index }, /** @type {string} */ quantity) =>
            cell(group, `median_${quantity}`, index),
        target: (/** @type {string} */ cluster, /** @type {string} */ name) =>
            targets(null).get(keyOf(cluster, name)),
        /** With no name, those about whole groups. */
        findingsOf: (/** @type {string} */ cluster, name = "") =>
            findingsByTarget.get(keyOf(cluster, name)) ?? [],
        /** A target's own label, else the distinct ones of its nodes. */
        labels: (
            /** @type {string} */ key,
            /** @type {string} */ cluster,
            /** @type {string} */ name,
        ) => {
            const given = (/** @type {string} */ owner) => labelsOf(key).get(keyOf(cluster, owner));
            const owners = given(name) ? [name] : nodesOf(name);
            return [...new Set(owners.flatMap((owner) => given(owner) ?? []))];
        },
    };
})();

/**
 * How far a value is from its peers' level, in percent; negative for worse. NaN if that says
 * nothing.
 * @param {Series} series
 */
function againstPeers({ group, level, peerLevel }, value = level) {
    if (!group.judged || !peerLevel) return NaN;
    return ((group.better === "lower" ? -100 : 100) * (value - peerLevel)) / Math.abs(peerLevel);
}

/**
 * What sets a group apart from the others of its benchmark, and what its figures rest on.
 * @param {Group} group
 */
function groupDetails(group) {
    return [
        fleet.groups.some(({ cluster }) => cluster !== group.cluster) && `cluster ${group.cluster}`,
        group.hardware,
        group.setting !== "{}" && `at ${group.setting}`,
        group.origin !== "measured" && group.origin,
        !group.current && "an earlier definition or hardware",
    ]
        .filter(Boolean)
        .join(" · ");
}

/**
 * @param {Group} group
 * @param {string} quantity
 * @returns {[string, string | null]} its name and unit
 */
function quantityOf(group, quantity) {
    if (quantity === "metric") return [group.metric, group.unit];
    const [name, unit] = READINGS[quantity];
    return [quantity === "power_w" && group.estimated ? `${name}, estimated` : name, unit];
}

/** An axis's labels, spelt like the page's other numbers. */
const NUMBER_LABELS = {
    axisLabel: { formatter: (/** @type {number} */ value) => formatNumber(value, 6) },
};
