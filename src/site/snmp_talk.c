#include "site/snmp_talk.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

#define SURVEY_EVERY_NS (10 * NS_PER_MIN)
#define SURVEY_WHILE_LACKING_NS (30 * NS_PER_S)
/* Long enough to restart a PDU or to put another in its place. */
#define OUTAGE_NS (20 * NS_PER_S)
enum { MOST_FACTS = 50000 };

static const struct snmp_oid sys_object_id = {{1, 3, 6, 1, 2, 1, 1, 2, 0}, 9};

void drop_snmp_talk(struct snmp_talk *talk)
{
    drop_snmp_plan(&talk->plan);
    json_decref(TAKE(talk->facts));
}

static const struct snmp_config *config_of(const struct snmp_talk *talk)
{
    return talk->watch->meter->config;
}

static size_t batch_size(const struct snmp_talk *talk)
{
    return (size_t)SNMP_BATCH >> talk->halvings;
}

/* Moves to the start of the walk numbered `column`. False if there is none. */
static bool enter_column(struct snmp_talk *talk, size_t column)
{
    const struct pdu_vendor_ops *vendor = &pdu_vendors[talk->vendor];
    bool outlets = config_of(talk)->all_outlets || talk->watch->meter->parts.count;
    size_t inlet_columns = 0;
    while (vendor->inlet_columns[inlet_columns])
        inlet_columns++;
    const char *root = column < inlet_columns ? vendor->inlet_columns[column]
                       : outlets              ? vendor->outlet_columns[column - inlet_columns]
                                              : NULL;
    if (!root || !snmp_oid_parse(root, &talk->root))
        return false;
    talk->column = column;
    talk->cursor = talk->root;
    return true;
}

static void start_survey(struct snmp_talk *talk)
{
    json_decref(talk->facts);
    talk->facts = json_object();
    talk->vendor = config_of(talk)->vendor;
    if (talk->vendor != PDU_UNKNOWN)
        enter_column(talk, 0);
}

static void end_survey(struct snmp_talk *talk, struct instant now)
{
    const struct pdu_vendor_ops *vendor = &pdu_vendors[talk->vendor];
    AUTO(drop_pdu_layout) struct pdu_layout layout = {0};
    AUTO(drop_snmp_plan) struct snmp_plan old = talk->plan;
    vendor->lay_out(talk->facts, &layout);
    talk->plan = (struct snmp_plan){0};
    snmp_plan_pdu(talk->watch->meter, talk->vendor, &layout, old.inlets, &talk->plan);
    if (talk->planned)
        snmp_plan_succeed(&talk->plan, &old);
    talk->planned = true;
    json_decref(TAKE(talk->facts));
    /* Spread out, so that a site's PDUs are not all surveyed in the same second. */
    talk->survey_due_mono_ns =
        now.mono_ns + SURVEY_EVERY_NS +
        (int64_t)(hash_string(HASH_START, talk->watch->meter->name) % (uint64_t)NS_PER_MIN);
    AUTO(drop_memory) char *device =
        xformat("%s, %zu inlet%s", vendor->title, talk->plan.inlets, plural(talk->plan.inlets));
    watch_describe(talk->watch, device);
}

void snmp_talk_begin(struct snmp_talk *talk, struct instant now)
{
    talk->noted = 0;
    if (config_of(talk)->oid_count) {
        if (!talk->planned)
            snmp_plan_custom(talk->watch->meter, &talk->plan);
        talk->planned = true;
        return;
    }
    int64_t silent_ns = now.mono_ns - talk->read_mono_ns - talk->watch->meter->interval_ns;
    talk->survey_first = !talk->read_mono_ns || silent_ns > OUTAGE_NS;
    talk->survey_step_left = true;
    if (talk->survey_first || (!talk->facts && now.mono_ns >= talk->survey_due_mono_ns))
        start_survey(talk);
}

static bool is_surveying(const struct snmp_talk *talk)
{
    return talk->facts && (talk->survey_first || talk->survey_step_left);
}

bool snmp_talk_question(struct snmp_talk *talk, struct snmp_request *out)
{
    size_t left = talk->plan.oid_count - talk->noted;
    if (is_surveying(talk) && talk->vendor == PDU_UNKNOWN)
        *out = (struct snmp_request){&sys_object_id, 1, false};
    else if (is_surveying(talk))
        *out = (struct snmp_request){&talk->cursor, batch_size(talk), true};
    else if (left)
        *out = (struct snmp_request){talk->plan.oids + talk->noted,
                                     left < batch_size(talk) ? left : batch_size(talk), false};
    return is_surveying(talk) || left;
}

static int hear_identity(struct snmp_talk *talk, const struct snmp_value *value, struct error *err)
{
    talk->vendor = pdu_vendor_recognise(value->text + (value->text[0] == '.'));
    if (talk->vendor != PDU_UNKNOWN && enter_column(talk, 0))
        return 0;
    if (value->type == VALUE_TEXT)
        error_set(err, ERR_UNAVAILABLE, "its sysObjectID, %s, is not that of a known PDU",
                  value->text);
    else
        error_set(err, ERR_UNAVAILABLE, "it shows no sysObjectID");
    return error_hint(err, "name the \"vendor\" whose tables it has (eaton, apc, raritan or "
                           "servertech), or give its \"oids\"");
}

static bool is_below(const struct snmp_oid *oid, const struct snmp_oid *root)
{
    return oid->length > root->length &&
           memcmp(oid->arcs, root->arcs, root->length * sizeof *root->arcs) == 0;
}

static int hear_walk(struct snmp_talk *talk, const struct snmp_reply *reply, struct instant now,
                     struct error *err)
{
    for (size_t i = 0; i < reply->count; i++) {
        const struct snmp_value *value = &reply->values[i];
        if (value->type == VALUE_END || !is_below(&value->oid, &talk->root)) {
            if (!enter_column(talk, talk->column + 1))
                end_survey(talk, now);
            return 0;
        }
        if (snmp_oid_order(&value->oid, &talk->cursor) <= 0 ||
            json_object_size(talk->facts) > MOST_FACTS) {
            error_set(err, ERR_SYSTEM, "its table %s is out of order or has no end",
                      snmp_oid_format(&talk->root).text);
            return error_hint(err, "update its firmware, or give its \"oids\"");
        }
        talk->cursor = value->oid;
        json_object_set_new(talk->facts, snmp_oid_format(&value->oid).text,
                            value->type == VALUE_TEXT ? json_text(value->text)
                                                      : json_measured(value->number));
    }
    return 0;
}

int snmp_talk_hear(struct snmp_talk *talk, const struct snmp_reply *reply, struct instant now,
                   struct error *err)
{
    struct snmp_request asked = {0};
    snmp_talk_question(talk, &asked);
    if (reply->too_big && batch_size(talk) > 1) {
        talk->halvings++;
        return 0;
    }
    bool fits = reply->count && !reply->too_big && (asked.walk || reply->count == asked.count);
    for (size_t i = 0; fits && !asked.walk && i < asked.count; i++)
        fits = snmp_oid_order(&reply->values[i].oid, &asked.oids[i]) == 0;
    if (!fits)
        return error_set(err, ERR_SYSTEM, "its answer does not fit the question");
    if (!is_surveying(talk)) {
        for (size_t i = 0; i < reply->count; i++)
            snmp_plan_note(&talk->plan, talk->noted++, &reply->values[i], now.utc_ns);
        return 0;
    }
    talk->survey_step_left = false;
    return asked.walk ? hear_walk(talk, reply, now, err) : hear_identity(talk, reply->values, err);
}

int snmp_talk_finish(struct snmp_talk *talk, struct instant now, struct error *err)
{
    struct poll_sink sink = watch_sink(talk->watch);
    bool lacks;
    size_t count = snmp_plan_read(&talk->plan, &sink, &lacks, err);
    talk->read_mono_ns = count ? now.mono_ns : 0;
    if (lacks && talk->survey_due_mono_ns > now.mono_ns + SURVEY_WHILE_LACKING_NS)
        talk->survey_due_mono_ns = now.mono_ns + SURVEY_WHILE_LACKING_NS;
    if (lacks)
        watch_lack(talk->watch, err);
    return count ? 0 : -1;
}
