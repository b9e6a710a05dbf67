/* The questions that make up a poll of one SNMP meter, with no sockets and no clocks.
 *
 * A survey finds the vendor, the inlets and the outlets. It comes first, and after an outage. It is
 * also repeated now and then, one question with each poll, to notice a chain that has changed. */
#pragma once

#include "site/snmp_plan.h"
#include "site/watch.h"

/* Starts as {.watch}. */
struct snmp_talk {
    struct watch *watch;
    struct snmp_plan plan;
    bool planned;
    size_t halvings; /* of SNMP_BATCH, for an agent with small messages */
    size_t noted;    /* of the plan's OIDs, in this poll */
    int64_t read_mono_ns, survey_due_mono_ns;

    json_t *facts; /* NULL unless a survey is under way */
    bool survey_first, survey_step_left;
    enum pdu_vendor vendor;
    size_t column;
    struct snmp_oid root, cursor;
};

void drop_snmp_talk(struct snmp_talk *talk);
void snmp_talk_begin(struct snmp_talk *talk, struct instant now);
/* False when there is nothing more to ask. `out` holds until the next call on the talk. */
bool snmp_talk_question(struct snmp_talk *talk, struct snmp_request *out);
/* After an error the poll has failed. */
MUST_CHECK int snmp_talk_hear(struct snmp_talk *talk, const struct snmp_reply *reply,
                              struct instant now, struct error *err);
/* Gives the watch the readings, and what they lack. Fails if there are none. */
MUST_CHECK int snmp_talk_finish(struct snmp_talk *talk, struct instant now, struct error *err);
