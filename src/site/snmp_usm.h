/* SNMP v3's users, keys and engine clocks, for snmp_wire.c.
 *
 * net-snmp keeps them in global lists, by engine ID. PDUs that were set up from one template can
 * share that ID, so each agent's are kept here, and lent to the library for one message. */
#pragma once

#include <net-snmp/net-snmp-config.h>
#include <net-snmp/net-snmp-includes.h>

#include "site/snmp_wire.h"

/* Starts as {0}, which means that it has not been discovered. */
struct snmp_engine {
    u_char id[32];
    size_t id_length;
    u_int boots, time_s;
    int64_t heard_mono_ns;
    struct usmUser *user;
};

/* Readies the library, without reading a MIB or a configuration, or keeping any state on disk. */
void engine_start_library(void);
/* Sets the session's user, security level and protocols. ERR_INPUT if the credentials cannot be
 * v3's, or the library lacks a protocol. */
MUST_CHECK int engine_set_user(netsnmp_session *session, const struct snmp_config *config,
                               const struct credentials *credentials, struct error *err);

/* Takes on the engine that sent `report`, and makes the user's keys for it. */
MUST_CHECK int engine_adopt(struct snmp_engine *engine, const netsnmp_pdu *report,
                            const netsnmp_session *session, const struct snmp_config *config,
                            const struct credentials *credentials, struct snmp_keys *keys,
                            struct error *err);
void engine_forget(struct snmp_engine *engine);
void engine_lend(const struct snmp_engine *engine);
/* `heard` is a message that came meanwhile, or NULL. An authentic one sets the engine's clock. */
void engine_take_back(struct snmp_engine *engine, const netsnmp_pdu *heard, bool authentic);
