// The chart of one metric of one target over time, with what changed marked on it.
"use strict";

/**
 * Pairings rotate, so a node's history in such a benchmark is that of all its pairs. Its level is
 * their latest result.
 * @param {string} node
 * @param {Series[]} ofMembers the series of its GPUs, pairs and groups
 * @returns {Series[]}
 */
function seriesOfPairs(node, ofMembers) {
    const pairs = ofMembers.filter(
        ({ target, group }) => fleet.nodesOf(target).length === 2 && group.origin !== "imported",
    );
    return [...groupedBy(pairs, ({ group }) => group).values()].map((own) => {
        const ofPairs = own
            .flatMap(fleet.resultsOf)
            .sort((a, b) => a.time - b.time)
            .map((result, place) => ({ ...result, place }));
        const { series, value } = ofPairs[ofPairs.length - 1];
        return {
            ...series,
            target: node,
            ofPairs,
            shown: ofPairs.length,
            runs: own.reduce((sum, { runs }) => sum + runs, 0),
            levelStart: 0,
            level: value,
        };
    });
}

/**
 * @param {Series[]} parts of one metric, in order of time
 * @param {string} quantity
 * @param {Happening[]} happenings
 */
function historyChart(parts, quantity, happenings) {
    const now = parts[parts.length - 1];
    const [name, unit] = quantityOf(now.group, quantity);
    const { series: palette, critical, muted, text } = colours();
    const everything = parts.map(fleet.resultsOf);
    const dated = everything.flat().some(({ time }) => isMeasured(time));
    const shown = everything.map((results) =>
        results.filter(({ time }) => !dated || isMeasured(time)),
    );
    const xOf = (/** @type {{time: number, place?: number}} */ { time, place }) =>
        dated ? time : (place ?? NaN) + 1;
    const marks = happenings.filter((each) => isMeasured(xOf(each)));
    const results = shown.flat();
    const dense = results.length > 150;
    const flat = (
        /** @type {string} */ label,
        /** @type {number} */ value,
        /** @type {Result[]} */ span,
        /** @type {object} */ lineStyle,
    ) =>
        quantity === "metric" && isMeasured(value) && span.length > 0
            ? [
                  {
                      type: "line",
                      name: label,
                      silent: true,
                      symbol: "none",
                      z: 4,
                      lineStyle,
                      itemStyle: { opacity: 0 },
                      data: [span[0], span[span.length - 1]].map((result) => [xOf(result), value]),
                  },
              ]
            : [];
    const markers = (
        /** @type {string} */ label,
        /** @type {string} */ symbol,
        /** @type {string} */ color,
        /** @type {Happening[]} */ own,
    ) =>
        own.length > 0
            ? [
                  {
                      type: "scatter",
                      name: label,
                      symbol,
                      symbolSize: 12,
                      yAxisIndex: 1,
                      z: 5,
                      clip: false,
                      itemStyle: { color, opacity: 1 },
                      data: own.map((each) => [
                          xOf(each),
                          symbol === "diamond" ? 0 : 1,
                          marks.indexOf(each),
                      ]),
                      markLine: {
                          silent: true,
                          symbol: "none",
                          label: { show: false },
                          lineStyle: { color, type: "dashed" },
                          data: own.map((each) => ({ xAxis: xOf(each) })),
                      },
                  },
              ]
            : [];
    /** @type {any[]} */
    const series = [
        ...shown.map((own, i) => ({
            type: dense ? "scatter" : "line",
            name: "Runs",
            symbol: "circle",
            showAllSymbol: true,
            progressive: 0,
            symbolSize: dense ? 3.5 : 6,
            lineStyle: { width: 1, opacity: 0.6 },
            itemStyle: { color: parts[i].current ? palette[0] : muted, opacity: dense ? 0.6 : 1 },
            data: own.map((result) => [xOf(result), fleet.reading(result, quantity)]),
        })),
        ...flat(
            "Its level",
            now.ofPairs ? NaN : now.level,
            shown[shown.length - 1].filter(({ place }) => place >= now.levelStart),
            { color: text, width: 1.5 },
        ),
        ...flat("Peers now", now.peerLevel, shown[shown.length - 1], {
            color: palette[2],
            width: 2,
            type: "dotted",
        }),
        ...markers(
            "Change",
            "triangle",
            critical,
            marks.filter(({ kind }) => kind === "level"),
        ),
        ...markers(
            "State",
            "diamond",
            palette[6],
            marks.filter(({ kind }) => kind !== "level"),
        ),
    ];
    const resultAt = (/** @type {any} */ point) => shown[point.seriesIndex]?.[point.dataIndex];
    return chart({
        label: `The history of ${name} in ${now.group.benchmark} on ${formatTarget(now.target)}`,
        height: 290,
        option: {
            grid: { left: 12, right: 24, top: 62, bottom: 30, containLabel: true },
            legend: {
                left: 0,
                top: 0,
                itemWidth: 18,
                itemHeight: 10,
                selectedMode: false,
                textStyle: { color: muted },
            },
            xAxis: dated
                ? timeAxis({
                      splitNumber: 4,
                      axisLabel: { formatter: { month: "{MMM} {yyyy}", day: "{d} {MMM}" } },
                  })
                : xAxis("Run, in the order of the file", null, { minInterval: 1 }),
            yAxis: [
                yAxis(name, unit, { ...NUMBER_LABELS, splitNumber: 4, boundaryGap: ["8%", "8%"] }),
                { show: false, min: 0, max: 1 },
            ],
            series,
        },
        tip: (point) => {
            const result = resultAt(point);
            if (!result) {
                const mark = marks[point.value[2]];
                return [mark.title, dated && formatTime(mark.time), ...mark.text.split("\n")];
            }
            return [
                dated ? formatTime(result.time) : `Run ${result.place + 1}`,
                now.ofPairs && result.series.target,
                ...["metric", ...Object.keys(READINGS)].map((each) => {
                    const [label, itsUnit] = quantityOf(result.series.group, each);
                    const value = fleet.reading(result, each);
                    return isMeasured(value) && `${label}: ${formatQuantity(value, itsUnit)}`;
                }),
            ];
        },
        link: (point) => {
            const result = resultAt(point);
            if (result) return route("run", fleet.runOf(result));
            const { finding } = marks[point.value[2]];
            return finding && hasPage("finding", finding) ? route("finding", finding) : null;
        },
    });
}
