#include "report/metrics.h"

#include <string.h>

#include "base/clock.h"
#include "report/metrics_sheet.h"
#include "store/simulated.h"

enum { MOST_LABELS = 12 };

static const struct {
    const char *name, *help;
} families[FAMILIES] = {
    [FAMILY_INFO] = {"rackdyno_build_info", "The release that made these metrics."},
    [FAMILY_READ_TIME] = {"rackdyno_read_timestamp_seconds", "When the workspace was read."},
    [FAMILY_FINDINGS] = {"rackdyno_findings", "Findings that hold and are not acknowledged."},
    [FAMILY_FINDING] = {"rackdyno_finding_info", "1 for each finding that holds."},
    [FAMILY_FINDING_DEVIATION] = {"rackdyno_finding_deviation_ratio",
                                  "How far a finding is from its reference; -0.2 is 20 % worse."},
    [FAMILY_VERDICT] = {"rackdyno_verdict",
                        "1 for the verdict on a target in a benchmark: healthy, suspect, unjudged "
                        "or untested."},
    [FAMILY_RESULT] = {"rackdyno_result", "A target's latest result, in the unit of its label."},
    [FAMILY_RESULT_TIME] = {"rackdyno_result_timestamp_seconds",
                            "When the run of the latest result started."},
    [FAMILY_RESULT_DEVIATION] = {"rackdyno_result_deviation_ratio",
                                 "The latest headline result against the level of its peers; -0.2 "
                                 "is 20 % worse."},
    [FAMILY_POWER] = {"rackdyno_result_power_watts", "The power in the run of the latest result."},
    [FAMILY_CLOCK] = {"rackdyno_result_clock_hertz",
                      "The mean clock in the run of the latest result."},
    [FAMILY_TEMPERATURE] = {"rackdyno_result_temperature_celsius",
                            "The mean temperature in the run of the latest result."},
    [FAMILY_CAMPAIGNS] = {"rackdyno_campaigns", "Checks and sweeps in each state."},
    [FAMILY_CAMPAIGN_START] = {"rackdyno_campaign_start_timestamp_seconds",
                               "When an unfinished campaign began."},
    [FAMILY_CAMPAIGN_RUNS] = {"rackdyno_campaign_runs",
                              "The runs that an unfinished campaign has planned."},
    [FAMILY_CAMPAIGN_RUNS_DONE] = {"rackdyno_campaign_runs_done", "Those of them that have ended."},
    [FAMILY_LAST_CHECK] = {"rackdyno_last_check_timestamp_seconds",
                           "When a plan's last check that was not cancelled ended."},
};

void metrics_put(struct metrics_sheet *sheet, enum family family, const char *origin,
                 const char *const *labels, double value)
{
    const char *all[2 * MOST_LABELS + 3] = {0};
    size_t count = 0;
    for (; labels && labels[count] && count < 2 * (size_t)MOST_LABELS; count += 2) {
        /* To Prometheus, an empty label is the same as none. */
        all[count] = labels[count];
        all[count + 1] = str_equal(labels[count + 1], "") ? NULL : labels[count + 1];
    }
    all[count] = "simulated";
    all[count + 1] = sheet->simulated || str_equal(origin, "simulated") ? "true" : NULL;
    AUTO(drop_text) struct text line = {0};
    exposition_sample(&line, families[family].name, all, value);
    if (!line.length)
        return;
    /* Names that differ only in control characters come out alike, and one repeated series would
     * cost node_exporter's whole answer. */
    AUTO(drop_memory) char *series =
        xstrndup(line.data, (size_t)(strrchr(line.data, ' ') - line.data));
    if (json_object_get(sheet->seen, series))
        return;
    json_object_set_new(sheet->seen, series, json_true());
    text_add(&sheet->samples[family], line.data);
}

static void drop_sheet(struct metrics_sheet *sheet)
{
    for (int family = 0; family < FAMILIES; family++)
        drop_text(&sheet->samples[family]);
    json_decref(sheet->seen);
}

int metrics_make(const struct workspace *workspace, const struct duck *duck, struct text *out,
                 struct error *err)
{
    AUTO(drop_sheet) struct metrics_sheet sheet = {
        .simulated = simulated_workspace_at(workspace->root), .seen = json_object()};
    AUTO(drop_study) struct study study = {0};
    AUTO(drop_latests) struct latests latest = {0};
    struct study_request request = {.least_change_pct = STUDY_LEAST_CHANGE_PCT};
    metrics_put(&sheet, FAMILY_INFO, NULL, LABELS("version", RACKDYNO_VERSION), 1);
    metrics_put(&sheet, FAMILY_READ_TIME, NULL, NULL, ns_to_s(clock_utc_ns()));
    if (study_make(workspace, duck, &request, &study, err) < 0 ||
        latest_list(workspace, duck, &study, &latest, err) < 0 ||
        metrics_put_campaigns(&sheet, workspace, err) < 0)
        return -1;
    metrics_put_study(&sheet, &study, &latest);
    for (int family = 0; family < FAMILIES; family++) {
        if (!sheet.samples[family].length)
            continue;
        exposition_family(out, families[family].name, EXPOSITION_GAUGE, families[family].help);
        text_add(out, sheet.samples[family].data);
    }
    return 0;
}
