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
    return `${finding.target ?? "The whole group"} ${findingPhrase(finding)} ${finding.benchmark}`;
}

/** @param {Finding} finding */
function findingBadge(finding) {
    const tone = finding.ack || finding.kind === "untested" ? "neutral" : finding.severity;
    const word = finding.ack ? "acknowledged" : finding.kind === "untested" ? "untested"
        : finding.severity === "info" ? "note" : finding.severity;
    return badge(capitalised(word), tone);
}

/** @param {Finding} finding */
function findingEvidence({ evidence, likely_cause, ack }) {
    return [
        evidence.length > 0 && el("ul", { class: "evidence" },
            evidence.map((sentence) => el("li", {}, sentence))),
        likely_cause && el("p", {}, el("strong", {}, "Likely cause, not proven: "), likely_cause),
        ack && el("p", {}, el("strong", {}, `Acknowledged until ${formatTime(ack.until)}`),
            ack.user && ` by ${ack.user}`, ack.reason && `: ${ack.reason}`),
    ];
}
