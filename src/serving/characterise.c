#include "serving/characterise.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "meter/sampler.h"
#include "serving/characterise_activity.h"
#include "serving/trial_record.h"
#include "store/workspace.h"

#define LEAST_CLOCK_SHARE 0.3
#define CLOCK_COUNT 8
/* Short enough for decode to be nearly all of the work. */
#define DECODE_PROMPT_TOKENS 32
/* Enough for a prompt to be waiting whenever the GPU has finished one. */
#define PREFILL_CONCURRENCY 4
/* A prompt counts whole or not at all, so this many keep the error to 2 %. */
#define PROMPTS_LEAST 50
#define DRIFT_MOST_PCT 5
#define BUSY_FROM_PCT 20
#define PARTIAL_ENDING ".partial.json"

int characterise_prepare(const struct characterise_options *options, struct characterisation *out,
                         struct error *err)
{
    struct load_options load = options->load;
    load.ttft_ns = load.tpot_ns = load.timeout_ns; /* nothing is late here */
    if (load_plan_make(&load, &out->plan, err) < 0 ||
        load_open(options->url, &options->load, &out->client, err) < 0 ||
        trial_cards_find(&options->gpus, options->restore_clock, &out->cards, err) < 0 ||
        trial_cards_clocks(&out->cards, options->clocks, LEAST_CLOCK_SHARE, CLOCK_COUNT,
                           &out->clocks, err) < 0)
        return -1;
    out->prefill = out->plan.steps[0];
    out->prefill.level = PREFILL_CONCURRENCY;
    out->prefill.output_tokens = 1;
    for (size_t i = 0; i < out->plan.count; i++)
        out->plan.steps[i].prompt_tokens = DECODE_PROMPT_TOKENS;
    struct profile *profile = &out->profile;
    profile->card = xstrdup(out->cards.gpus.items[0].model);
    profile->gpu_count = out->cards.gpus.count;
    profile->power_limit_w = out->cards.power_limit_w;
    const struct knob_values *offered =
        out->cards.clocks.steps.count ? &out->cards.clocks.steps : &out->clocks;
    for (size_t i = 0; i < offered->count; i++)
        *APPEND(profile->clocks_mhz, profile->clock_count) = offered->items[i];
    return 0;
}

void drop_characterisation(struct characterisation *run)
{
    drop_strlist(&run->warnings);
    free(run->path);
    drop_profile(&run->profile);
    drop_knob_values(&run->clocks);
    drop_trial_cards(&run->cards);
    drop_load_client(&run->client);
    drop_load_plan(&run->plan);
}

int64_t characterise_ns(const struct characterisation *run)
{
    double points = (double)((run->clocks.count + 1) * (run->plan.count + 2) + 2);
    return (int64_t)fmin(points * (double)(run->prefill.warm_up_ns + run->prefill.duration_ns),
                         1e18);
}

static struct profile_point new_point(const struct characterisation *run, enum phase phase,
                                      const json_t *meters)
{
    return (struct profile_point){.phase = phase,
                                  .locked_mhz = run->cards.locked_mhz,
                                  .power_limit_w = run->cards.power_limit_w,
                                  .concurrency = NAN,
                                  .prompt_tokens = NAN,
                                  .tokens_per_s = NAN,
                                  .power_w = json_get_number(meters, "mean_power_w") /
                                             (double)run->cards.gpus.count,
                                  .clock_mhz = json_get_number(meters, "clock_mhz"),
                                  .util_pct = json_get_number(meters, "util_pct"),
                                  .memory_util_pct = NAN};
}

static void rest(int64_t duration_ns)
{
    int64_t end_ns = clock_mono_ns() + duration_ns;
    while (!interrupt_signal() && clock_mono_ns() < end_ns)
        clock_sleep_ns(10 * NS_PER_MS);
}

static int measure_idle(struct characterisation *run, struct profile_point *out, struct error *err)
{
    struct sampler_config config = {
        .interval_ns = 100 * NS_PER_MS, .gpus = &run->cards.gpus, .gpus_only = true};
    AUTO(drop_sampler) struct sampler *sampler = NULL;
    if (sampler_open(run->cards.host, &config, &sampler, err) < 0)
        return -1;
    rest(run->prefill.warm_up_ns);
    sampler_start(sampler);
    rest(run->prefill.duration_ns);
    AUTO(drop_json) json_t *meters = sampler_stop(sampler);
    *out = new_point(run, PHASE_IDLE, meters);
    if (out->util_pct > BUSY_FROM_PCT) {
        strlist_add_new(&run->warnings, "The GPUs were busy with no load sent: something else "
                                        "uses them, and is in the profile.");
    }
    return interrupt_signal() ? error_set(err, ERR_SYSTEM, "interrupted") : 0;
}

static int check_result(struct characterisation *run, const struct load_result *result,
                        double tokens_per_s, struct error *err)
{
    if (result->failed) {
        error_set(err, ERR_SYSTEM, "%zu of %zu requests failed: %s", result->failed,
                  result->requests, json_get_text(json_array_get(result->failures, 0), "cause"));
        return error_hint(err, "check that --prompt-tokens and --concurrency suit the engine");
    }
    if (!(tokens_per_s > 0)) {
        error_set(err, ERR_SYSTEM, "no token came in the time measured");
        return error_hint(err, "raise --duration");
    }
    if (result->client_bound)
        strlist_add_new(&run->warnings, "The load's client fell behind, so some speeds are too "
                                        "low; give it a free core.");
    return 0;
}

static int measure_load(struct characterisation *run, const struct load_step *step,
                        struct profile_point *out, struct error *err)
{
    bool prefill = step == &run->prefill;
    AUTO(drop_load_result) struct load_result result = {0};
    struct activity_watch *watch =
        activity_watch_start(&run->cards.gpus, step->warm_up_ns, step->duration_ns);
    int status = trial_cards_measure(&run->cards, run->client, step, &result, err);
    double memory_util_pct = activity_watch_end(watch);
    double tokens_per_s = prefill ? result.prompt_tokens_per_s : result.output_tokens_per_s;
    if (status < 0 || check_result(run, &result, tokens_per_s, err) < 0)
        return error_wrap(err, "%s at concurrency %g", prefill ? "prefill" : "decode", step->level);
    *out = new_point(run, prefill ? PHASE_PREFILL : PHASE_DECODE, result.meters);
    out->concurrency = step->level;
    /* The length asked for, which is the same at each clock, so that points can be matched. */
    out->prompt_tokens = step->prompt_tokens;
    out->tokens_per_s = tokens_per_s;
    out->memory_util_pct = memory_util_pct;
    if (prefill && result.requests < PROMPTS_LEAST)
        strlist_add_new(&run->warnings, "Prefill's speed is coarse, as it rests on few prompts; "
                                        "raise --duration.");
    if (out->util_pct < BUSY_FROM_PCT && prefill)
        strlist_add_new(&run->warnings, "The GPUs were nearly idle in prefill: check that --gpu "
                                        "names the engine's own.");
    return 0;
}

static int keep(struct characterisation *run, struct profile_point point, struct error *err)
{
    AUTO(drop_text) struct text line = {0};
    text_add(&line, isnan(point.locked_mhz)
                        ? "no lock"
                        : knob_format(&knobs[KNOB_GPU_CLOCK], point.locked_mhz).text);
    if (point.phase == PHASE_IDLE)
        text_add(&line, ", idle:");
    else
        text_format(&line, ", %s at concurrency %g: %s tokens/s,",
                    point.phase == PHASE_DECODE ? "decode" : "prefill", point.concurrency,
                    format_number(point.tokens_per_s).text);
    text_format(&line, " %s W", format_number(point.power_w).text);
    *APPEND(run->profile.points, run->profile.point_count) = point;
    if (profile_save(&run->profile, run->path, err) < 0)
        return -1;
    run->tell(text_str(&line));
    return 0;
}

static int measure_clock(struct characterisation *run, double clock_mhz, struct error *err)
{
    struct profile_point point;
    if (trial_cards_lock(&run->cards, clock_mhz, err) < 0)
        return -1;
    for (size_t i = 0; i <= run->plan.count; i++) {
        const struct load_step *step = i < run->plan.count ? &run->plan.steps[i] : &run->prefill;
        if (measure_load(run, step, &point, err) < 0 || keep(run, point, err) < 0)
            return -1;
    }
    return measure_idle(run, &point, err) < 0 ? -1 : keep(run, point, err);
}

static int measure_all(struct characterisation *run, struct error *err)
{
    /* An engine's first requests are slow, so the first point is thrown away. */
    const struct load_step *heaviest = &run->plan.steps[run->plan.count - 1];
    struct profile_point again;
    if (trial_cards_lock(&run->cards, NAN, err) < 0 ||
        measure_load(run, heaviest, &again, err) < 0 || measure_clock(run, NAN, err) < 0)
        return -1;
    for (size_t i = run->clocks.count; i-- > 0;)
        if (measure_clock(run, run->clocks.items[i], err) < 0)
            return error_wrap(err, "%g MHz", run->clocks.items[i]);
    if (trial_cards_lock(&run->cards, NAN, err) < 0 || measure_load(run, heaviest, &again, err) < 0)
        return -1;
    double first = run->profile.points[run->plan.count - 1].tokens_per_s;
    double drift_pct = 100 * (again.tokens_per_s / first - 1);
    if (fabs(drift_pct) > DRIFT_MOST_PCT)
        strlist_adopt(&run->warnings,
                      xformat("With no lock, decode's speed changed by %+.0f %% from start to end, "
                              "which blurs the effect of the clock. Run it again.",
                              drift_pct));
    return trial_cards_release(&run->cards, err);
}

static void add_name_part(struct text *name, const char *words)
{
    for (size_t i = 0; words[i] && i < 60; i++) {
        unsigned char letter = (unsigned char)words[i];
        if (isalnum(letter))
            text_format(name, "%c", tolower(letter));
        else if (name->length && !str_ends(text_str(name), "-"))
            text_add(name, "-");
    }
    text_add(name, !name->length || str_ends(text_str(name), "-") ? "" : "-");
}

int characterise_run(struct characterisation *run, const char *workspace_root, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    if (load_prepare(run->client, err) < 0 ||
        workspace_locate(workspace_root, NULL, &workspace, err) < 0 ||
        workspace_open(&workspace, true, err) < 0)
        return -1;
    run->profile.model = xstrdup(load_model(run->client));
    AUTO(drop_text) struct text name = {0};
    struct time_text stamp = time_stamp(clock_utc_ns());
    AUTO(drop_memory) char *folder = path_join(workspace.root, "profiles");
    AUTO(drop_memory) char *model = path_last(run->profile.model);
    add_name_part(&name, run->profile.card);
    add_name_part(&name, model);
    text_format(&name, "%s-%s", stamp.text, hash_hex(random_fresh(), 4).text);
    run->path = xformat("%s/%s" PARTIAL_ENDING, folder, text_str(&name));
    if (folder_make(folder, err) < 0 || measure_all(run, err) < 0)
        return -1;
    AUTO(drop_memory) char *whole = xformat("%s/%s.json", folder, text_str(&name));
    if (rename(run->path, whole) < 0)
        return error_from_errno(err, errno, "cannot rename '%s'", run->path);
    free(run->path);
    run->path = TAKE(whole);
    return 0;
}
