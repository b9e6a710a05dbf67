// A finding in plain words, as the overview and the finding's own page show it.
"use strict";

/**
 * @typedef {object} Finding
 * @property {string} id
 * @property {string} kind
 * @property {"info" | "warning" | "critical"} severity
 * @property {boolean} confirmed
 * @property {string | null} cluster
 * @property {string | null} target null for a whole group
 * @property {string} benchmark
 * @property {string | null} metric
 * @property {string | null} unit
 * @property {string | null} time
 * @property {Measured} value
 * @property {Measured} reference
 * @property {Measured} deviation_pct
 * @property {string} summary
 * @property {string[]} evidence
 * @property {string | null} likely_cause
 * @property {string | null} run
 * @property {string | null} hardware
 * @property {string | null} setting
 * @property {string | null} origin
 * @property {{until: string, reason: string | null, user: string | null}} [ack]
 */

/** @param {Finding} finding */
function findingPhrase({ kind, deviation_pct }) {
    const way = (deviation_pct ?? 0) > 0 ? "better" : "worse";
    /** @type {Record<string, string>} */
    const phrases = {
        outlier: way === "worse" ? "is behind its peers in" : "stands out in",
        change: `became ${way} in`,
        drift: `is slowly getting ${way} in`,
        expectation: "misses a limit in",
        failed: "failed",
        untested: "could not be tested with",
    };
    return phrases[kind] ?? "has a finding in";
}

/** @param {Finding} finding */
function findingTitle(finding) {
    const subject = finding.target === null ? "The whole group" : formatTarget(finding.target);
    return `${subject} ${findingPhrase(finding)} ${finding.benchmark}`;
}

/**
 * @param {Finding} finding
 * @returns {Tone}
 */
function findingTone({ ack, kind, severity }) {
    return ack ? "neutral" : kind === "untested" ? "warning" : severity;
}

/** @param {Finding} finding */
function findingKindBadge(finding) {
    return badge(finding.kind + (finding.ack ? ", acknowledged" : ""), findingTone(finding));
}

/** @param {Finding} finding */
function findingBadge(finding) {
    const word = finding.ack ? "acknowledged" : finding.kind === "untested" ? "untested"
        : finding.severity === "info" ? "note" : finding.severity;
    return badge(capitalised(word), findingTone(finding));
}

/**
 * @param {Finding} finding
 * @param {boolean} folded shows the first piece of evidence, and the rest on demand
 */
function findingEvidence({ evidence, likely_cause, ack }, folded = false) {
    const list = (/** @type {string[]} */ sentences) => sentences.length > 0 &&
        el("ul", { class: "evidence" }, sentences.map((sentence) => el("li", {}, sentence)));
    const [first, ...rest] = evidence;
    return [
        likely_cause && el("p", {},
            el("span", { class: "muted" }, "Likely cause, not proven: "), likely_cause),
        folded && rest.length > 0
            ? el("details", { class: "evidence" },
                el("summary", {}, first, el("span", { class: "count" }, `${rest.length} more`)),
                list(rest))
            : list(evidence),
        ack && el("p", {}, el("strong", {}, `Acknowledged until ${formatTime(ack.until)}`),
            ack.user && ` by ${ack.user}`, ack.reason && `: ${ack.reason}`),
    ];
}
