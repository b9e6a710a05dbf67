#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/http_url.h"
#include "serving/trial.h"

/* Below this share of the top clock the voltage has stopped falling, and so has the energy. */
#define LEAST_CANDIDATE_SHARE 0.4
#define CANDIDATE_COUNT 9

static void add_option(struct strlist *argv, const char *name, const char *value)
{
    if (!value)
        return;
    strlist_add(argv, name);
    strlist_add(argv, value);
}

static int make_governor_argv(struct trial *trial, const char *metrics_url, struct error *err)
{
    const struct trial_options *options = trial->options;
    struct strlist *argv = &trial->governor_argv;
    AUTO(drop_memory) char *ttft = xformat("%.9gs", ns_to_s(options->load.ttft_ns));
    AUTO(drop_memory) char *tpot = xformat("%.9gs", ns_to_s(options->load.tpot_ns));
    strlist_adopt(argv, path_beside_program("rackdyno-node"));
    strlist_add(argv, "govern");
    add_option(argv, "--mode", governor_mode_names[options->mode]);
    for (size_t i = 0; i < trial->cards.gpus.count; i++)
        add_option(argv, "--gpu", trial->cards.gpus.items[i].uuid);
    add_option(argv, "--engine-metrics", metrics_url);
    add_option(argv, "--api-key-file", metrics_url ? options->load.api_key_file : NULL);
    add_option(argv, "--ttft", ttft);
    add_option(argv, "--tpot", tpot);
    add_option(argv, "--profile", options->profile);
    add_option(argv, "--restore-clock", options->restore_clock);
    if (file_exists(argv->items[0]))
        return 0;
    error_set(err, ERR_UNAVAILABLE, "'%s' is missing", argv->items[0]);
    return error_hint(err, "install it beside rackdyno");
}

static void describe_load(const struct trial *trial, json_t *settings)
{
    const struct load_options *load = &trial->options->load;
    json_put_text(settings, "model", load->model);
    json_put_text(settings, "api", load_api_names[load->api]);
    json_put_text(settings, "trace", load->trace);
    json_put_number(settings, "prompt_tokens", load->trace ? NAN : (double)load->prompt_tokens);
    json_put_number(settings, "output_tokens", load->trace ? NAN : (double)load->output_tokens);
    json_put_number(settings, "ttft_limit_s", ns_to_s(load->ttft_ns));
    json_put_number(settings, "tpot_limit_s", ns_to_s(load->tpot_ns));
    json_put_integer(settings, "seed", load->seed);
    json_t *steps = json_put_array(settings, "steps");
    for (size_t i = 0; i < trial->plan.count; i++) {
        const struct load_step *step = &trial->plan.steps[i];
        json_t *item = json_append_object(steps);
        json_put_text(item, "kind", load_pattern_names[step->kind]);
        json_put_number(item, "level", step->level);
        json_put_number(item, "warm_up_s", ns_to_s(step->warm_up_ns));
        json_put_number(item, "duration_s", ns_to_s(step->duration_ns));
    }
}

static void describe_candidates(const struct trial *trial, json_t *settings)
{
    json_t *clocks = json_put_array(settings, "clocks_mhz");
    for (size_t i = 0; i < trial->candidates.count; i++)
        json_array_append_new(clocks, json_measured(trial->candidates.items[i]));
}

static json_t *describe(const struct trial *trial, const char *url, double fixed_mhz)
{
    const struct trial_options *options = trial->options;
    json_t *settings = json_object();
    AUTO(drop_memory) char *node = host_node_name();
    /* A start command often holds a token, and results get passed around. */
    json_put_text(settings, "start_hash",
                  hash_hex(hash_string(HASH_START, options->engine.start), 16).text);
    json_put_text(settings, "url", url);
    json_put_text(settings, "node", node);
    trial_cards_describe(&trial->cards, settings);
    json_put_text(settings, "mode", governor_mode_names[options->mode]);
    describe_load(trial, settings);
    json_object_set_new(settings, "governor_command", json_from_strlist(&trial->governor_argv));
    json_put_number(settings, "fixed_clock_mhz", fixed_mhz);
    describe_candidates(trial, settings);
    json_put_number(settings, "min_saving_pct", options->margins.min_saving_pct);
    json_put_number(settings, "max_slowdown_pct", options->margins.max_slowdown_pct);
    json_put_number(settings, "max_late_points", options->margins.max_late_points);
    return settings;
}

/* A file can be rewritten under its old name before --resume. */
static void put_hash(json_t *settings, const char *key, const void *contents, size_t bytes)
{
    struct hex_text hash = hash_hex(hash_bytes(HASH_START, contents, bytes), 16);
    json_put_text(settings, key, contents ? hash.text : NULL);
}

static int read_clocks(struct trial *trial, double *fixed_mhz, struct error *err)
{
    const struct trial_options *options = trial->options;
    const struct knob *knob = &knobs[KNOB_GPU_CLOCK];
    if (!options->fixed_clock)
        return trial_cards_clocks(&trial->cards, options->clocks, LEAST_CANDIDATE_SHARE,
                                  CANDIDATE_COUNT, &trial->candidates, err);
    if (options->clocks) {
        error_set(err, ERR_INPUT, "--fixed-clock leaves nothing for --clocks to choose");
        return error_hint(err, "give one of them");
    }
    if (knob_parse_value(knob, options->fixed_clock, fixed_mhz, err) < 0 ||
        knob_range_check(knob, &trial->cards.clocks, *fixed_mhz, err) < 0)
        return error_wrap(err, "--fixed-clock");
    return 0;
}

int trial_prepare(const struct trial_options *options, struct trial *out, struct error *err)
{
    AUTO(drop_http_url) struct http_url ready = {0};
    AUTO(drop_http_url) struct http_url metrics = {0};
    AUTO(drop_memory) struct clock_trait *traits = NULL;
    size_t trait_count = 0;
    double fixed_mhz = NAN;
    out->options = options;
    if (http_url_parse(options->engine.ready_url, &ready, err) < 0)
        return error_wrap(err, "--ready");
    if (options->engine_metrics && http_url_parse(options->engine_metrics, &metrics, err) < 0)
        return error_wrap(err, "--engine-metrics");
    const char *url = options->url ? options->url : ready.origin;
    AUTO(drop_memory)
    char *metrics_url = options->engine_metrics || options->mode != MODE_PREDICTIVE
                            ? xstrdup(options->engine_metrics)
                            : xformat("%s/metrics", ready.origin);
    if (load_plan_make(&options->load, &out->plan, err) < 0 ||
        load_open(url, &options->load, &out->client, err) < 0 ||
        trial_cards_find(&options->gpus, options->restore_clock, &out->cards, err) < 0 ||
        /* The governor would refuse a wrong profile too, but only after the search. */
        (options->profile && engines_read_profile(&out->cards.engine, options->profile, &traits,
                                                  &trait_count, err) < 0) ||
        read_clocks(out, &fixed_mhz, err) < 0 || make_governor_argv(out, metrics_url, err) < 0)
        return -1;
    out->settings = describe(out, url, fixed_mhz);
    const struct requests *trace = out->plan.trace;
    put_hash(out->settings, "trace_hash", trace ? trace->items : NULL,
             trace ? trace->count * sizeof *trace->items : 0);
    put_hash(out->settings, "profile_hash", traits, trait_count * sizeof *traits);
    return 0;
}

/* Older trials spread their candidates from the card's top clock, whatever the site's own lock. */
static bool resume_older(struct trial *trial, const char *workspace)
{
    struct error ignored;
    struct trial_cards unlocked = trial->cards;
    unlocked.restore_mhz = NAN;
    drop_knob_values(&trial->candidates);
    if (trial_cards_clocks(&unlocked, NULL, LEAST_CANDIDATE_SHARE, CANDIDATE_COUNT,
                           &trial->candidates, &ignored) < 0)
        return false;
    describe_candidates(trial, trial->settings);
    return trial_record_open(workspace, trial->settings, true, &trial->record, &ignored) == 0;
}

int trial_open(struct trial *trial, const char *workspace, bool resume, struct error *err)
{
    const struct trial_options *options = trial->options;
    if (trial_record_open(workspace, trial->settings, resume, &trial->record, err) == 0)
        return 0;
    bool may_be_older = resume && !trial->record.folder && options->restore_clock &&
                        !options->clocks && !options->fixed_clock;
    return may_be_older && resume_older(trial, workspace) ? 0 : -1;
}

void drop_trial(struct trial *trial)
{
    drop_trial_record(&trial->record);
    json_decref(trial->settings);
    drop_strlist(&trial->governor_argv);
    drop_knob_values(&trial->candidates);
    drop_trial_cards(&trial->cards);
    drop_load_client(&trial->client);
    drop_load_plan(&trial->plan);
}

int64_t trial_load_ns(const struct trial *trial)
{
    double run_ns = 0;
    double longest_ns = 0;
    for (size_t i = 0; i < trial->plan.count; i++) {
        const struct load_step *step = &trial->plan.steps[i];
        run_ns += (double)(step->warm_up_ns + step->duration_ns);
        longest_ns = fmax(longest_ns, (double)(step->warm_up_ns + step->duration_ns));
    }
    double runs = (double)(trial->options->rounds * ARM_COUNT + (trial->candidates.count > 0));
    double search_steps = (double)trial->candidates.count * (trial->plan.count > 1 ? 2 : 1);
    return (int64_t)fmin(runs * run_ns + search_steps * longest_ns, 1e18);
}
