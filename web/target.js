// All that the report knows of one target: its findings, histories, changes and runs.
"use strict";

{
    /**
     * The series of each metric, in order of time; headlines with findings first.
     * @param {Series[]} all
     */
    function historiesOf(all) {
        const flagged = (/** @type {Series[]} */ [{ cluster, target, group }]) =>
            Number(
                fleet
                    .findingsOf(cluster, target)
                    .some(({ benchmark }) => benchmark === group.benchmark),
            );
        return [
            ...groupedBy(all, ({ group }) =>
                JSON.stringify([
                    group.benchmark,
                    group.origin,
                    group.setting,
                    group.metric,
                    group.unit,
                ]),
            ).values(),
        ]
            .map((parts) =>
                parts.sort(
                    (a, b) =>
                        Number(a.current) - Number(b.current) ||
                        fleet.latest(a).time - fleet.latest(b).time,
                ),
            )
            .sort((a, b) => flagged(b) - flagged(a));
    }

    /**
     * One benchmark, with a choice of its metrics and readings.
     * @param {Series[][]} histories
     * @param {StateRecord[]} states
     */
    function benchmarkCard(histories, states) {
        const last = (/** @type {Series[]} */ parts) => parts[parts.length - 1];
        const headline = histories.find((parts) => last(parts).group.headline) ?? histories[0];
        const { group, cluster, target } = last(headline);
        const choices = [
            ...histories.map((parts) => ({ parts, quantity: "metric" })),
            ...Object.keys(READINGS)
                .filter((quantity) =>
                    headline.some((series) => isMeasured(fleet.median(series, quantity))),
                )
                .map((quantity) => ({ parts: headline, quantity })),
        ];
        const own = states.filter(({ benchmark }) => benchmark === group.benchmark);
        const changes =
            group.origin === "imported"
                ? []
                : (own.length > 0 ? own : states.slice(0, 1)).flatMap((record) => record.changes);
        const body = el("div");
        const show = (/** @type {number} */ index) => {
            const { parts, quantity } = choices[index];
            const now = last(parts);
            const results = parts.flatMap(fleet.resultsOf);
            const runs = parts.reduce((sum, series) => sum + series.runs, 0);
            const undated = results.filter(({ time }) => !isMeasured(time)).length;
            const pct = againstPeers(now);
            fill(
                body,
                el(
                    "p",
                    {},
                    `${capitalised(now.group.metric)} `,
                    el("strong", {}, formatQuantity(now.level, now.group.unit)),
                    now.ofPairs && ` in its last pair, ${fleet.latest(now).series.target}`,
                    isMeasured(pct) &&
                        `, ${formatPct(pct, true)} against its peers' ${formatQuantity(now.peerLevel, now.group.unit)}`,
                ),
                runs > 1 && historyChart(parts, quantity, [...historyBreaks(parts), ...changes]),
                el(
                    "p",
                    { class: "muted" },
                    [
                        results.length < runs
                            ? `${formatCount(results.length)} of ${counted(runs, "run")} are drawn`
                            : counted(runs, "run"),
                        undated > 0 &&
                            undated < results.length &&
                            `${formatCount(undated)} with no time left out`,
                        now.group.better !== "neither" && `${now.group.better} is better`,
                        now.unjudged && `not held against peers: ${now.unjudged}`,
                        groupDetails(now.group),
                    ]
                        .filter(Boolean)
                        .join(" · "),
                ),
            );
        };
        const named = fleet
            .findingsOf(cluster, target)
            .find(({ benchmark }) => benchmark === group.benchmark)?.metric;
        const first = histories.indexOf(
            histories.find((parts) => last(parts).group.metric === named) ?? headline,
        );
        show(first);
        return card(
            null,
            el(
                "div",
                { class: "controls spread" },
                el("h2", {}, group.benchmark),
                choices.length > 1 &&
                    last(headline).runs > 1 &&
                    picker(
                        "Show",
                        choices.map(
                            ({ parts, quantity }) => quantityOf(last(parts).group, quantity)[0],
                        ),
                        show,
                        first,
                    ),
            ),
            body,
        );
    }

    /** @param {Finding[]} findings */
    function findingsCard(findings) {
        return (
            findings.length > 0 &&
            card(
                "Findings",
                table(
                    [
                        {
                            title: "Kind",
                            value: (found) => found.kind,
                            show: (found) => findingKindBadge(found),
                        },
                        {
                            title: "Target",
                            value: (found) => found.target,
                            show: (found) => targetLink(found.cluster, found.target ?? ""),
                        },
                        { title: "Benchmark", value: (found) => found.benchmark },
                        {
                            title: "Finding",
                            value: (found) => found.summary,
                            show: (found) => pageLink(found.summary, "finding", found.id),
                        },
                        {
                            title: "",
                            value: () => "",
                            show: (found) =>
                                found.run &&
                                hasPage("run", found.run) &&
                                runLink(found.run, "Its\u00a0run"),
                        },
                    ],
                    findings,
                    { limit: 10 },
                ),
            )
        );
    }

    /**
     * @param {string} cluster
     * @param {Series[]} ofMembers
     */
    function membersCard(cluster, ofMembers) {
        const rows = ofMembers
            .filter(({ group, current }) => group.headline && current)
            .map((series) => ({
                series,
                time: fleet.latest(series).time,
                pair: series.target.includes("+"),
                group: fleet.nodesOf(series.target).length > 2,
            }))
            .sort(
                (a, b) =>
                    Number(a.pair) - Number(b.pair) ||
                    (a.pair ? b.time - a.time : naturalOrder(a.series.target, b.series.target)),
            );
        const title = [
            rows.some(({ pair }) => !pair) && "GPUs",
            rows.some(({ pair, group }) => pair && !group) && "pairs",
            rows.some(({ group }) => group) && "groups",
        ]
            .filter(Boolean)
            .join(", ")
            .replace(/, (\w+)$/, " and $1");
        return (
            rows.length > 0 &&
            card(
                `Its ${title}`,
                table(
                    [
                        {
                            title: "Target",
                            value: ({ series }) => series.target,
                            show: ({ series }) => targetLink(cluster, series.target),
                        },
                        { title: "Benchmark", value: ({ series }) => series.group.benchmark },
                        { title: "Last run", value: ({ time }) => formatDate(time) },
                        {
                            title: "Level",
                            value: ({ series }) => series.level,
                            show: ({ series }) => formatQuantity(series.level, series.group.unit),
                        },
                        {
                            title: "Against peers",
                            value: ({ series }) => againstPeers(series),
                            show: ({ series }) => formatPct(againstPeers(series), true),
                        },
                    ],
                    rows,
                    { limit: 12 },
                ),
            )
        );
    }

    /**
     * @param {string} cluster
     * @param {string} name
     * @param {Series[]} series
     */
    function runsCard(cluster, name, series) {
        const results = series
            .filter(({ group }) => group.headline)
            .flatMap(fleet.resultsOf)
            .reverse();
        /**
         * @type {{time: number, benchmark: string, run: string, result?: Result, status?: string,
         *     reason?: string | null}[]}
         */
        const rows = [
            ...results.map((result) => ({
                time: result.time,
                benchmark: result.series.group.benchmark,
                run: fleet.runOf(result),
                result,
            })),
            ...fleet.failures.filter((each) => each.cluster === cluster && each.target === name),
        ].sort((a, b) => compareCells(a.time, b.time, -1));
        const readings = Object.keys(READINGS).filter((quantity) =>
            results.some((result) => isMeasured(fleet.reading(result, quantity))),
        );
        return (
            rows.length > 0 &&
            card(
                "Runs",
                table(
                    [
                        {
                            title: "Run",
                            value: (row) => (isMeasured(row.time) ? formatTime(row.time) : row.run),
                            show: (row) =>
                                el(
                                    "a",
                                    { href: route("run", row.run) },
                                    isMeasured(row.time) ? formatTime(row.time) : row.run,
                                ),
                        },
                        { title: "Benchmark", value: (row) => row.benchmark },
                        {
                            title: "Result",
                            value: (row) => row.result?.value,
                            show: ({ result, status, reason }) =>
                                result
                                    ? formatQuantity(result.value, result.series.group.unit)
                                    : el(
                                          "span",
                                          { title: reason },
                                          badge(
                                              status ?? "",
                                              status === "untested" ? "neutral" : "critical",
                                          ),
                                      ),
                        },
                        ...readings.map((quantity) => ({
                            title: quantityOf(
                                (series.find(({ group }) => group.estimated) ?? series[0]).group,
                                quantity,
                            )[0],
                            unit: READINGS[quantity][1],
                            value: (/** @type {typeof rows[0]} */ { result }) =>
                                result && fleet.reading(result, quantity),
                        })),
                        ...(report.sections.runs
                            ? [
                                  {
                                      title: "Files",
                                      value: (/** @type {typeof rows[0]} */ { run }) =>
                                          Object.hasOwn(report.sections.runs, run)
                                              ? "in this report"
                                              : "",
                                  },
                              ]
                            : []),
                    ],
                    rows,
                    { limit: 12 },
                ),
                report.sections.targets?.more_failures &&
                    el(
                        "p",
                        { class: "muted" },
                        `Of the fleet's runs that gave no result, only the latest ${formatCount(fleet.failures.length)} are listed.`,
                    ),
            )
        );
    }

    /**
     * @param {unknown} _
     * @param {string} cluster
     * @param {string} name
     */
    function draw(_, cluster, name) {
        const { series, members } = fleet.target(cluster, name) ?? {
            series: [],
            members: new Set(),
        };
        const ofMembers = [...members].flatMap((part) => fleet.target(cluster, part)?.series ?? []);
        const histories = historiesOf([...series, ...seriesOfPairs(name, ofMembers)]);
        const states = targetStates(cluster, name);
        const nodes = fleet.nodesOf(name).filter((node) => node !== name);
        const large = formatTarget(name) !== name;
        const names = el("p", { class: "names" });
        const about = [
            cluster && `Cluster ${cluster}`,
            nodes.length > 0 && !large && [
                nodes.length > 1 ? "nodes" : "node",
                nodes.map((node) => [" ", targetLink(cluster, node)]),
            ],
            ...fleet.labelKeys.map((key) => {
                const own = fleet.labels(key, cluster, name);
                return own.length > 0 && `${key} ${own.join(", ")}`;
            }),
            series.find(({ current, part }) => current && part && part !== name)?.part,
        ].filter(Boolean);
        const cards = [
            ...groupedBy(histories, ([{ group }]) =>
                JSON.stringify([group.benchmark, group.origin, group.setting]),
            ).values(),
        ];
        return [
            heading(
                formatTarget(name),
                about.map((item, i) => [i > 0 && " · ", item]),
            ),
            findingsCard([name, ...members].flatMap((target) => fleet.findingsOf(cluster, target))),
            el(
                "div",
                { class: "columns" },
                cards.map((own) => benchmarkCard(own, states)),
            ),
            targetChangesCard(histories, states),
            membersCard(cluster, ofMembers),
            runsCard(cluster, name, series),
            large &&
                card("Its nodes", names, addByPages(names, nodes, (node) => targetLink(cluster, node), 60)),
        ];
    }

    addView({
        route: "target",
        draw,
        has: (_, cluster, name) => fleet.target(cluster, name ?? "") !== undefined,
    });
}
