#include "site/snmp_plan.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

#define NOWHERE SIZE_MAX

/* One summand of a channel. */
struct snmp_term {
    size_t value, stamp, sign, flag; /* places among the plan's OIDs, or NOWHERE */
    double scale, wraps_at;
    double last_count; /* NaN before the first */
    uint64_t last_stamp;
    double wrapped; /* the counts that wraps have taken away since then */
};

struct snmp_channel {
    char *part; /* NULL for the whole meter */
    enum reading_kind kind;
    bool wanted; /* its absence is worth a warning */
    struct snmp_term *terms;
    size_t term_count;
    bool has_value, had_value, reset;
};

void drop_snmp_plan(struct snmp_plan *plan)
{
    for (size_t i = 0; i < plan->channel_count; i++) {
        free(plan->channels[i].part);
        free(plan->channels[i].terms);
    }
    free(plan->channels);
    free(plan->oids);
    free(plan->answers);
    *plan = (struct snmp_plan){0};
}

static size_t place_oid(struct snmp_plan *plan, const struct snmp_oid *oid)
{
    if (!oid->length)
        return NOWHERE;
    for (size_t i = 0; i < plan->oid_count; i++)
        if (snmp_oid_order(&plan->oids[i], oid) == 0)
            return i;
    size_t answer_count = plan->oid_count;
    APPEND(plan->answers, answer_count);
    *APPEND(plan->oids, plan->oid_count) = *oid;
    return plan->oid_count - 1;
}

static struct snmp_channel *find_channel(const struct snmp_plan *plan, const char *part,
                                         enum reading_kind kind)
{
    for (size_t i = 0; i < plan->channel_count; i++)
        if (plan->channels[i].kind == kind && str_equal(plan->channels[i].part, part))
            return &plan->channels[i];
    return NULL;
}

static void add_term(struct snmp_plan *plan, const char *part, bool wanted,
                     const struct pdu_sensor *sensor)
{
    struct snmp_channel *channel = find_channel(plan, part, sensor->kind);
    if (!channel) {
        channel = APPEND(plan->channels, plan->channel_count);
        *channel =
            (struct snmp_channel){.part = xstrdup(part), .kind = sensor->kind, .wanted = wanted};
    }
    struct snmp_term *term = APPEND(channel->terms, channel->term_count);
    *term = (struct snmp_term){NOWHERE,       NOWHERE,          NOWHERE,          NOWHERE,
                               sensor->scale, sensor->wraps_at, .last_count = NAN};
    if (!(sensor->scale > 0))
        return;
    term->value = place_oid(plan, &sensor->value);
    term->stamp = place_oid(plan, &sensor->stamp);
    term->sign = place_oid(plan, &sensor->sign);
    term->flag = place_oid(plan, &sensor->flag);
}

void snmp_plan_custom(const struct site_meter *meter, struct snmp_plan *out)
{
    const struct snmp_config *config = meter->config;
    for (size_t i = 0; i < config->oid_count; i++) {
        const struct custom_oid *custom = &config->oids[i];
        add_term(out, custom->part, true,
                 &(struct pdu_sensor){.kind = custom->kind,
                                      .value = custom->oid,
                                      .scale = custom->scale,
                                      .wraps_at = custom->wraps_at});
        /* Whoever names an OID expects a value from it. */
        find_channel(out, custom->part, custom->kind)->had_value = true;
    }
}

static void plan_inlets(const struct snmp_config *config, const struct pdu_layout *layout,
                        size_t inlets_before, struct snmp_plan *plan)
{
    size_t found = 0;
    for (size_t i = 0; i < layout->inlet_count; i++)
        found += config->unit < 0 || layout->inlet_units[i] == config->unit;
    size_t expected =
        inlets_before > (size_t)config->inlets ? inlets_before : (size_t)config->inlets;
    if (config->unit < 0 && layout->units_claimed > expected)
        expected = layout->units_claimed;
    plan->inlets = found > inlets_before ? found : inlets_before;
    plan->lacks = !found || found < expected;
    if (!found && config->unit >= 0) {
        error_set(&plan->lack, ERR_UNAVAILABLE, "it shows no unit %lld", (long long)config->unit);
        error_hint(&plan->lack, "Eaton counts the units of a chain from 0, and the others from 1");
    } else if (!found) {
        error_set(&plan->lack, ERR_UNAVAILABLE, "it shows no metered inlet");
        error_hint(&plan->lack,
                   "check that its SNMP view has the vendor's tables, or give \"oids\"");
    } else if (plan->lacks) {
        error_set(&plan->lack, ERR_UNAVAILABLE,
                  "it shows %zu inlet%s instead of %zu, so its total is not recorded", found,
                  plural(found), expected);
        error_hint(&plan->lack, "check the chain; if a unit is gone for good, correct \"inlets\" "
                                "and restart the recorder");
    }
    for (size_t i = 0; i < layout->sensor_count && !plan->lacks; i++) {
        const struct pdu_sensor *sensor = &layout->sensors[i];
        if (!sensor->outlet[0] && (config->unit < 0 || sensor->unit == config->unit))
            add_term(plan, NULL, true, sensor);
    }
}

static void plan_outlets(const struct site_meter *meter, int64_t home_unit,
                         const struct pdu_layout *layout, struct snmp_plan *plan)
{
    const struct snmp_config *config = meter->config;
    AUTO(drop_strlist) struct strlist missing = {0};
    for (size_t i = 0; i < layout->sensor_count; i++) {
        const struct pdu_sensor *sensor = &layout->sensors[i];
        const char *dot = strchr(sensor->outlet, '.');
        if (!dot || (config->unit >= 0 && sensor->unit != config->unit))
            continue;
        /* The home unit's outlets also go by their number alone. */
        const char *brief = sensor->unit == home_unit && dot == strrchr(sensor->outlet, '.')
                                ? dot + 1
                                : sensor->outlet;
        const char *name =
            strlist_sorted_has(&meter->parts, sensor->outlet) ? sensor->outlet : brief;
        bool named = strlist_sorted_has(&meter->parts, name);
        if (named || config->all_outlets)
            add_term(plan, name, named, sensor);
    }
    for (size_t i = 0; i < meter->parts.count; i++)
        if (!find_channel(plan, meter->parts.items[i], READING_POWER_W))
            strlist_add(&missing, meter->parts.items[i]);
    if (!missing.count || plan->lacks)
        return;
    AUTO(drop_memory) char *names = strlist_join(&missing, ", ");
    plan->lacks = true;
    error_set(&plan->lack, ERR_UNAVAILABLE, "it has no metered outlet %s", names);
    error_hint(&plan->lack, "set \"all_outlets\": true, and 'record --once' shows those it has");
}

void snmp_plan_pdu(const struct site_meter *meter, enum pdu_vendor vendor,
                   const struct pdu_layout *layout, size_t inlets_before, struct snmp_plan *out)
{
    const struct snmp_config *config = meter->config;
    plan_inlets(config, layout, inlets_before, out);
    plan_outlets(meter, config->unit >= 0 ? config->unit : pdu_vendors[vendor].first_unit, layout,
                 out);
}

static bool made_alike(const struct snmp_plan *plan, const struct snmp_channel *channel,
                       const struct snmp_plan *old, const struct snmp_channel *before)
{
    bool alike = before && before->term_count == channel->term_count;
    for (size_t i = 0; alike && i < channel->term_count; i++) {
        const struct snmp_term *a = &channel->terms[i];
        const struct snmp_term *b = &before->terms[i];
        alike = a->value != NOWHERE && b->value != NOWHERE && a->scale == b->scale &&
                snmp_oid_order(&plan->oids[a->value], &old->oids[b->value]) == 0;
    }
    return alike;
}

void snmp_plan_succeed(struct snmp_plan *plan, const struct snmp_plan *old)
{
    for (size_t i = 0; i < plan->channel_count; i++) {
        struct snmp_channel *channel = &plan->channels[i];
        const struct snmp_channel *before = find_channel(old, channel->part, channel->kind);
        bool alike = made_alike(plan, channel, old, before);
        channel->reset = !alike || before->reset;
        channel->had_value = before && before->had_value;
        for (size_t j = 0; alike && j < channel->term_count; j++) {
            channel->terms[j].last_count = before->terms[j].last_count;
            channel->terms[j].last_stamp = before->terms[j].last_stamp;
            channel->terms[j].wrapped = before->terms[j].wrapped;
        }
    }
}

void snmp_plan_note(struct snmp_plan *plan, size_t index, const struct snmp_value *value,
                    int64_t utc_ns)
{
    bool absent = value->type == VALUE_ABSENT || value->type == VALUE_END;
    uint64_t hash = value->type == VALUE_TEXT
                        ? hash_string(HASH_START, value->text)
                        : hash_bytes(HASH_START, &value->number, sizeof value->number);
    plan->answers[index] = (struct snmp_answer){
        .utc_ns = utc_ns,
        .number = value->number,
        .hash = absent ? 0 : hash,
        .whole = value->type == VALUE_INTEGER || value->type == VALUE_COUNTER32,
        .wraps_at_32_bits = value->type == VALUE_COUNTER32,
    };
}

static double number_at(const struct snmp_plan *plan, size_t place)
{
    return place == NOWHERE ? NAN : plan->answers[place].number;
}

static bool term_has_value(const struct snmp_plan *plan, const struct snmp_term *term)
{
    double count = number_at(plan, term->value);
    double flag = number_at(plan, term->flag);
    /* All ones is how -1 looks in an unsigned value. */
    return count >= 0 && isfinite(count) && count != UINT32_MAX &&
           !(number_at(plan, term->sign) < 0) && (isnan(flag) || flag == 1);
}

/* Returns the counts at which it wraps, or 0, and notes a reset in the channel. */
static double follow_counter(const struct snmp_plan *plan, struct snmp_channel *channel,
                             struct snmp_term *term)
{
    const struct snmp_answer *answer = &plan->answers[term->value];
    double range = term->wraps_at > 0 ? term->wraps_at : answer->wraps_at_32_bits ? 0x1p32 : 0;
    uint64_t stamp = term->stamp == NOWHERE ? 0 : plan->answers[term->stamp].hash;
    bool fell = answer->number < term->last_count;
    /* These counters take years to fill, so only a fall from the very top is a wrap. */
    bool wrapped = fell && range > 0 && term->last_count - answer->number > 0.9 * range;
    channel->reset = channel->reset || (fell && !wrapped) ||
                     (stamp && term->last_stamp && stamp != term->last_stamp);
    /* A sum has no point at which it wraps, so it counts on instead. */
    term->wrapped += wrapped && channel->term_count > 1 ? range : 0;
    term->last_count = answer->number;
    term->last_stamp = stamp ? stamp : term->last_stamp;
    return range;
}

static void read_channel(const struct snmp_plan *plan, struct snmp_channel *channel,
                         const struct poll_sink *sink)
{
    struct site_reading reading = {.utc_ns = plan->answers[channel->terms[0].value].utc_ns,
                                   .kind = channel->kind,
                                   .resolution = INFINITY};
    for (size_t i = 0; i < channel->term_count; i++) {
        struct snmp_term *term = &channel->terms[i];
        const struct snmp_answer *answer = &plan->answers[term->value];
        double range = channel->kind == READING_ENERGY_J ? follow_counter(plan, channel, term) : 0;
        reading.value += (answer->number + term->wrapped) * term->scale;
        reading.resolution = fmin(reading.resolution, answer->whole ? term->scale : 0);
        reading.wrap_j = channel->term_count == 1 ? range * term->scale : 0;
    }
    reading.reset = channel->reset && channel->kind == READING_ENERGY_J;
    channel->reset = false;
    channel->had_value = true;
    sink->take(sink->context, channel->part, &reading);
}

/* A kind that a channel has never had is one that the model lacks, unless the other is missing. */
static bool is_missed(const struct snmp_plan *plan, const struct snmp_channel *channel)
{
    if (channel->has_value || channel->had_value || !channel->wanted)
        return !channel->has_value && channel->had_value;
    const struct snmp_channel *other = find_channel(
        plan, channel->part, channel->kind == READING_POWER_W ? READING_ENERGY_J : READING_POWER_W);
    return !other || (!other->has_value && !other->had_value);
}

size_t snmp_plan_read(struct snmp_plan *plan, const struct poll_sink *sink, bool *lacks,
                      struct error *lack)
{
    AUTO(drop_text) struct text missed = {0};
    size_t count = 0;
    for (size_t i = 0; i < plan->channel_count; i++) {
        struct snmp_channel *channel = &plan->channels[i];
        channel->has_value = channel->term_count > 0;
        for (size_t j = 0; j < channel->term_count; j++)
            channel->has_value = channel->has_value && term_has_value(plan, &channel->terms[j]);
        if (channel->has_value)
            read_channel(plan, channel, sink);
        count += channel->has_value;
    }
    for (size_t i = 0; i < plan->channel_count; i++) {
        const struct snmp_channel *channel = &plan->channels[i];
        if (is_missed(plan, channel))
            text_format(&missed, "%s%s%s %s", missed.length ? ", " : "",
                        channel->part ? "part " : "total", channel->part ? channel->part : "",
                        channel->kind == READING_POWER_W ? "power" : "energy");
    }
    *lacks = plan->lacks || missed.length || !count;
    if (plan->lacks) {
        *lack = plan->lack;
    } else if (*lacks) {
        error_set(lack, ERR_UNAVAILABLE, "it gives no value for: %s", text_str(&missed));
        error_hint(lack, "a sensor or a unit of its chain may be down, the model may not measure "
                         "that, or one of its \"oids\" may be wrong");
    }
    return count;
}
