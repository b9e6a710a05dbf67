// The heat map: how far each target is from its peers. A table for a few, and tiles for many.
"use strict";

{
    const { isBad, hasFailed, classesOf, marksOf, worstFirst, shortText, describe } = heatMarks;
    const MOST_IN_A_TABLE = 12;
    const MOST_NAMED = 128;
    const STEP_NAMES = [
        "15 % or more worse",
        "5 to 15 % worse",
        "2 to 5 % worse",
        "within 2 %",
        "2 to 5 % better",
        "5 % or more better",
    ];
    const clusters = [...new Set(fleet.groups.map(({ cluster }) => cluster ?? ""))];
    const chosen = {
        // That of the most severe finding.
        cluster: Math.max(0, clusters.indexOf(fleet.findings[0]?.cluster ?? "")),
        benchmark: 0,
        basis: 0,
        label: fleet.groupingKeys.indexOf("rack") + 1,
    };

    /**
     * `sickParts` are those of a node's GPUs and pairs that have a finding.
     * @typedef {{target: string, marks: Mark[], worst: Mark, sickParts: string[]}} Spot
     */

    const aboutParts = (/** @type {string[]} */ sick) =>
        sick.map((part) => `${formatTarget(part)} has a finding`);

    /** @type {(target: string) => string} */
    const kindOf = (target) =>
        target.includes("+")
            ? "Pairs and groups"
            : /\/gpu\d+$|^GPU-/.test(target)
              ? "GPUs"
              : "Nodes";

    /**
     * @param {string} cluster
     * @param {Spot[]} spots
     */
    function matrix(cluster, spots) {
        const benchmarks = [
            ...new Set(spots.flatMap(({ marks }) => marks.map(({ benchmark }) => benchmark))),
        ];
        return el(
            "div",
            { class: "table" },
            el(
                "table",
                { class: "matrix" },
                el(
                    "thead",
                    {},
                    el(
                        "tr",
                        {},
                        ["Target", ...benchmarks].map((name) => el("th", { scope: "col" }, name)),
                    ),
                ),
                el(
                    "tbody",
                    {},
                    spots.map(({ target, marks, sickParts }) =>
                        el(
                            "tr",
                            {},
                            el(
                                "th",
                                {
                                    scope: "row",
                                    class: sickParts.length > 0 && "heat heat-3 flagged",
                                    title: sickParts.length > 0 && aboutParts(sickParts).join("\n"),
                                },
                                targetLink(cluster, target),
                            ),
                            benchmarks.map((name) => {
                                const [mark] = marks
                                    .filter(({ benchmark }) => benchmark === name)
                                    .sort(worstFirst);
                                return mark
                                    ? el(
                                          "td",
                                          { class: classesOf(mark), title: describe(mark) },
                                          shortText(mark),
                                      )
                                    : el("td", { class: "muted" }, MISSING);
                            }),
                        ),
                    ),
                ),
            ),
        );
    }

    /**
     * Blocks of tiles: one for each label, and within it one for each node's GPUs.
     * @param {string} cluster
     * @param {Spot[]} spots
     */
    function mosaic(cluster, spots) {
        const key = fleet.groupingKeys[chosen.label - 1];
        const labelled = groupedBy(spots, ({ target }) => {
            const own = key ? fleet.labels(key, cluster, target) : [];
            return own.length > 1 ? "more than one" : (own[0] ?? "");
        });
        const named =
            spots.length <= MOST_NAMED && spots.every(({ target }) => target.length <= 16);
        const side = Math.max(8, Math.min(24, Math.floor(Math.sqrt(300000 / spots.length))));
        const tile = (/** @type {Spot} */ spot) => {
            const link = el(
                "a",
                {
                    class: classesOf(
                        spot.worst,
                        spot.sickParts.length > 0 ||
                            spot.marks.some(({ findings }) => findings.some(isBad)),
                    ),
                    href: route("target", cluster, spot.target),
                    tabindex: named ? null : -1,
                },
                named && [spot.target, el("small", {}, shortText(spot.worst))],
            );
            spotOf.set(link, spot);
            return link;
        };
        /** @type {Map<EventTarget | null, Spot>} */
        const spotOf = new Map();
        const blocks = [...labelled]
            .sort(([a], [b]) => naturalOrder(a, b))
            .map(([label, members]) =>
                el(
                    "div",
                    { class: "block" },
                    labelled.size > 1 &&
                        el("div", { class: "muted" }, label ? `${key}: ${label}` : `no ${key}`),
                    el(
                        "div",
                        { class: "spots" },
                        members[0].target.includes("/")
                            ? [...groupedBy(members, ({ target }) => target.split("/")[0])].map(
                                  ([node, own]) =>
                                      el(
                                          "span",
                                          { class: "node" },
                                          !named && spots.length <= 400 && el("small", {}, node),
                                          own.map(tile),
                                      ),
                              )
                            : members.map(tile),
                    ),
                ),
            );
        // Ten thousand tooltips would cost more than the tiles, so each is written on demand.
        const explain = (/** @type {Event} */ { target }) => {
            const spot = spotOf.get(target);
            if (spot && target instanceof HTMLElement)
                target.title = [
                    formatTarget(spot.target),
                    ...spot.marks.map(describe),
                    ...aboutParts(spot.sickParts),
                ].join("\n");
        };
        const map = el(
            "div",
            {
                class: `mosaic${named ? " named" : ""}`,
                onmouseover: explain,
                onfocusin: explain,
                role: named ? null : "img",
                "aria-label": named
                    ? null
                    : "A tile for each target. The table below has the same figures.",
            },
            blocks,
        );
        map.style.setProperty("--side", `${side}px`);
        return map;
    }

    /** @param {Spot[]} spots */
    function legend(spots) {
        const item = (/** @type {string} */ classes, /** @type {string} */ text) =>
            el("span", {}, el("i", { class: `heat ${classes}` }), text);
        return el(
            "div",
            { class: "heat-legend muted" },
            STEP_NAMES.map((name, step) => item(`heat-${step}`, name)),
            spots.some(({ worst }) => hasFailed(worst)) && item("heat-failed", "failed"),
            item("heat-none", "untested, or no peers"),
            item("heat-3 flagged", "it or a part of it has a finding"),
        );
    }

    /**
     * @param {string} cluster
     * @param {Mark[]} marks
     */
    function ranking(cluster, marks) {
        return table(
            [
                {
                    title: "Target",
                    value: (mark) => mark.target,
                    show: (mark) => targetLink(cluster, mark.target),
                },
                { title: "Benchmark", value: (mark) => mark.benchmark },
                {
                    title: "Result",
                    value: (mark) => mark.value,
                    show: (mark) => formatQuantity(mark.value, mark.series?.group.unit),
                },
                {
                    title: "Peers",
                    value: (mark) => mark.series?.peerLevel,
                    show: (mark) => formatQuantity(mark.series?.peerLevel, mark.series?.group.unit),
                },
                {
                    title: "Against peers",
                    value: (mark) => mark.pct,
                    show: (mark) => mark.status ?? formatPct(mark.pct, true),
                },
                {
                    title: "Findings",
                    value: (mark) => mark.findings[0]?.kind,
                    show: (mark) =>
                        mark.findings.map((found) => [
                            pageLink(findingKindBadge(found), "finding", found.id),
                            " ",
                        ]),
                },
            ],
            [...marks].sort(worstFirst),
            { limit: 12 },
        );
    }

    /** @param {string} cluster */
    function finder(cluster) {
        const input = el("input", {
            type: "search",
            size: 14,
            oninput: () => input.setCustomValidity(""),
        });
        const open = (/** @type {Event} */ event) => {
            if (!(event instanceof KeyboardEvent) || event.key !== "Enter") return;
            const name = input.value.trim();
            if (hasPage("target", cluster, name)) location.hash = route("target", cluster, name);
            else input.setCustomValidity("No target has this name.");
            input.reportValidity();
        };
        return el("label", { class: "picker screen-only", onkeydown: open }, "Go to target", input);
    }

    /** @param {HTMLElement} page */
    function drawInto(page) {
        const cluster = clusters[chosen.cluster];
        const all = marksOf(cluster, chosen.basis === 1);
        const benchmarks = [...new Set(all.map(({ benchmark }) => benchmark))];
        const benchmark = benchmarks[chosen.benchmark - 1];
        const marks = all.filter((mark) => !benchmark || mark.benchmark === benchmark);
        const sick = new Set(
            marks.filter(({ findings }) => findings.some(isBad)).map(({ target }) => target),
        );
        const spots = [...groupedBy(marks, ({ target }) => target)]
            .map(([target, own]) => ({
                target,
                marks: own,
                worst: [...own].sort(worstFirst)[0],
                sickParts: [...(fleet.target(cluster, target)?.members ?? [])].filter((part) =>
                    sick.has(part),
                ),
            }))
            .sort((a, b) => naturalOrder(a.target, b.target));
        const kinds = groupedBy(spots, ({ target }) => kindOf(target));
        const tiled = [...kinds.values()].some((own) => own.length > MOST_IN_A_TABLE);
        const control = (
            /** @type {keyof typeof chosen} */ key,
            /** @type {string} */ label,
            /** @type {string[]} */ choices,
        ) => {
            const list = picker(
                label,
                choices,
                (index) => {
                    chosen[key] = index;
                    if (key === "cluster") chosen.benchmark = 0;
                    drawInto(page);
                    /** @type {HTMLElement | null} */ (
                        page.querySelector(`[data-key=${key}] select`)
                    )?.focus();
                },
                chosen[key],
            );
            list.dataset.key = key;
            return choices.length > 1 && list;
        };
        fill(
            page,
            el(
                "div",
                { class: "controls" },
                control("cluster", "Cluster", clusters),
                benchmarks.length > 1 && control("benchmark", "Benchmark", ["All", ...benchmarks]),
                control("basis", "Show", ["Present level", "Latest run"]),
                tiled && control("label", "Group by", ["Nothing", ...fleet.groupingKeys]),
                finder(cluster),
            ),
            legend(spots),
            ["Nodes", "GPUs", "Pairs and groups"].map((kind) => {
                const own = kinds.get(kind);
                if (!own) return null;
                const few = own.length <= MOST_IN_A_TABLE;
                const imported = own.every(
                    ({ worst }) => worst.series?.group.origin === "imported",
                );
                return card(
                    `${imported && kind === "Nodes" ? "Targets" : kind} (${formatCount(own.length)})`,
                    (imported || !few) &&
                        el(
                            "p",
                            { class: "muted" },
                            imported && "Imported results. ",
                            !few && [
                                own.some((spot) => spot.marks.length > 1) &&
                                    "Each tile has the colour of its worst benchmark. ",
                                el("span", { class: "screen-only" }, "Click a tile for its history."),
                            ],
                        ),
                    few ? matrix(cluster, own) : mosaic(cluster, own),
                );
            }),
            card("Furthest behind", ranking(cluster, marks)),
        );
        return page;
    }

    addView({
        route: "fleet",
        section: "fleet",
        menu: "Fleet",
        order: 10,
        draw: () => [
            heading(
                "Fleet",
                "How far each target is from the median of its peers, which have the same " +
                    "hardware and ran the same benchmark. A target's level is its median since its last change.",
            ),
            drawInto(el("div")),
        ],
    });
}
