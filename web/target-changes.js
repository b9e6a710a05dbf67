// What changed on a target: its levels, parts and machine state.
"use strict";

/**
 * Something that happened to a target. `place` stands in for the time of results that have none.
 * @typedef {{time: number, place?: number, kind: "level" | "state" | "part", title: string,
 *     text: string, benchmark: string, finding?: string}} Happening
 */

/**
 * The changes that came before a series' present level, but for those that are `told` already.
 * @param {Series} series
 * @param {Happening[]} told
 * @returns {Happening[]}
 */
function earlierLevels(series, told) {
    const { benchmark, metric, unit, earlier_levels } = series.group;
    const results = fleet.resultsOf(series);
    return earlier_levels
        .filter(([owner]) => owner === (series.ofPairs ? series.target : series.index))
        .flatMap(([, place, seconds, before, after, drifted]) => {
            // A finding allows for what the peers did, and may so place the same change a run off.
            const at = results.findIndex((result) =>
                seconds === null ? result.place >= place : result.time >= 1000 * seconds,
            );
            const [from, to] = [results[at - 2] ?? results[0], results[at + 1] ?? results[at]];
            const within = (/** @type {"time" | "place"} */ key) =>
                told.some(({ [key]: value = NaN }) => value > from[key] && value < to[key] + 1);
            if (within(seconds === null ? "place" : "time")) return [];
            const [old, next] = [before, after].map((value) => formatQuantity(value, unit));
            return {
                time: 1000 * (seconds ?? NaN),
                place,
                kind: "level",
                benchmark,
                title: (series.ofPairs ? "Its pairs' " : "Earlier ") +
                    (drifted ? "drift" : "change"),
                text: `${metric} went from ${old} to ${next}`,
            };
        });
}

/**
 * Where the results of one metric changed their level, and where its part or benchmark gave way to
 * another.
 * @param {Series[]} parts in order of time
 * @returns {Happening[]}
 */
function historyBreaks(parts) {
    const {
        cluster,
        target,
        group: { benchmark, metric, hardware },
    } = parts[parts.length - 1];
    /** @type {Happening[]} */
    const found = [...fleet.findingsOf(cluster, target), ...fleet.findingsOf(cluster)]
        .filter(
            (each) =>
                each.benchmark === benchmark &&
                each.metric === metric &&
                (each.time || each.target) &&
                ["change", "drift"].includes(each.kind) &&
                (each.target || !each.hardware || each.hardware === hardware),
        )
        .map((each) => ({
            time: Date.parse(each.time ?? ""),
            place: each.time ? undefined : fleet.resultsOfRun(each.run ?? "")[0]?.place,
            kind: "level",
            benchmark,
            text: each.summary,
            finding: each.id,
            title: each.target
                ? capitalised(each.kind)
                : `${capitalised(each.kind)} of all its peers`,
        }));
    parts.forEach((series, i) => {
        const results = fleet.resultsOf(series);
        const start = results.findIndex(({ place }) => place >= series.levelStart);
        const { time, place } = results[start];
        // A finding about the whole group gives the time of the first target that it touched.
        const told = found.some((each) =>
            isMeasured(time)
                ? each.time > results[start - 1]?.time && each.time < time + 1000
                : each.place === place,
        );
        if (series.levelStart > 0 && !told) {
            found.push({
                time,
                place,
                kind: "level",
                benchmark,
                title: "New level",
                text: `${metric} has been at ${formatQuantity(series.level, series.group.unit)}`,
            });
        }
        found.push(...earlierLevels(series, found));
        const old = parts[i - 1];
        if (!old) return;
        const [title, text] =
            old.part !== series.part
                ? ["Part swapped", `${old.part ?? "unknown"} -> ${series.part ?? "unknown"}`]
                : old.group.hardware !== series.group.hardware
                  ? ["Other hardware", `${old.group.hardware} -> ${series.group.hardware}`]
                  : ["Benchmark edited", "its earlier results are not comparable"];
        found.push({ time: results[0].time, kind: "part", benchmark, title, text });
    });
    return found;
}

/** @typedef {{benchmark: string, complete: boolean, changes: Happening[]}} StateRecord */

/**
 * @param {string} cluster
 * @param {string} name
 * @returns {StateRecord[]}
 */
function targetStates(cluster, name) {
    /** @type {{words: string[], states: [number, number, number, boolean, number[][]][]}} */
    const { words, states } = report.sections.targets ?? { words: [], states: [] };
    return states
        .filter((row) => words[row[0]] === cluster && words[row[1]] === name)
        .map(([, , word, complete, changes]) => ({
            benchmark: words[word],
            complete,
            changes: changes.map(([from, to, phrases]) => ({
                time: 1000 * to,
                kind: "state",
                title: "Machine state",
                benchmark: words[word],
                text: `${words[phrases]}\n(since the run of ${formatDate(1000 * from)})`,
            })),
        }));
}

/**
 * @param {Series[][]} histories
 * @param {StateRecord[]} states
 */
function targetChangesCard(histories, states) {
    const all = [
        ...histories.filter(([{ group }]) => group.headline).flatMap(historyBreaks),
        ...states.flatMap(({ changes }) => changes),
    ];
    const rows = [
        ...groupedBy(all, ({ time, text }) => formatDate(time) + text.split("\n(")[0]).values(),
    ]
        .map((alike) => ({
            ...alike[0],
            benchmark: [...new Set(alike.map(({ benchmark }) => benchmark))].join(", "),
        }))
        .sort((a, b) => b.time - a.time || (b.place ?? 0) - (a.place ?? 0));
    const measured = histories
        .flat()
        .some(
            ({ group, runs, target, ofPairs }) =>
                group.origin !== "imported" && runs > 1 && !target.includes("+") && !ofPairs,
        );
    const caveat = !measured
        ? null
        : states.length === 0
          ? "This report has no record of its machine state over time."
          : !states.every(({ complete }) => complete)
            ? "Machine state was read from some of its runs, so a change that was soon undone may be missing."
            : rows.some(({ kind }) => kind === "state")
              ? null
              : "Its machine state has not changed.";
    return (
        (rows.length > 0 || caveat) &&
        card(
            "What changed",
            rows.length > 0 &&
                table(
                    [
                        {
                            title: "First seen",
                            value: (row) =>
                                isMeasured(row.time)
                                    ? formatTime(row.time)
                                    : `run ${(row.place ?? 0) + 1}`,
                        },
                        { title: "Kind", value: (row) => row.title },
                        { title: "In", value: (row) => row.benchmark },
                        {
                            title: "What",
                            value: (row) => row.text,
                            show: (row) => el("span", { class: "lines" }, row.text),
                        },
                    ],
                    rows,
                    { limit: 15 },
                ),
            caveat &&
                el(
                    "p",
                    { class: "muted" },
                    caveat,
                    states.length === 0 && [
                        " To compare two runs: ",
                        el("code", {}, "rackdyno state diff RUN RUN"),
                    ],
                ),
        )
    );
}
