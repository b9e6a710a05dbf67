/* SNMP messages to and from bytes, with v3's discovery, keys and clocks. Only this uses net-snmp,
 * whose state is global: one thread may use it. It opens no socket and no file. */
#pragma once

#include "base/text.h"
#include "site/credentials.h"
#include "site/snmp_config.h"

/* The most values in one message. Their answer fits an Ethernet frame. */
enum { SNMP_BATCH = 24 };

struct snmp_request {
    const struct snmp_oid *oids;
    size_t count; /* of the values wanted */
    bool walk;    /* they are those that follow the one OID */
};

struct snmp_value {
    struct snmp_oid oid;
    enum { VALUE_ABSENT, VALUE_END, VALUE_INTEGER, VALUE_COUNTER32, VALUE_REAL, VALUE_TEXT } type;
    double number;  /* NaN if it is none */
    char text[128]; /* of VALUE_TEXT, as which an OID counts */
};

struct snmp_reply {
    struct snmp_value values[SNMP_BATCH];
    size_t count;
    bool too_big; /* ask for fewer */
};

/* Keys made from passwords, which takes milliseconds each. Starts as {0}. */
struct snmp_keys {
    struct master_key *items;
    size_t count;
};

void drop_snmp_keys(struct snmp_keys *keys);

/* One agent. `config`, `credentials` and `keys` outlive it. */
struct snmp_peer;

/* ERR_INPUT if the credentials do not suit the version. */
MUST_CHECK int snmp_peer_new(const struct snmp_config *config,
                             const struct credentials *credentials, struct snmp_keys *keys,
                             struct snmp_peer **out, struct error *err);
void drop_snmp_peer(struct snmp_peer **peer);
/* Forgets which engine it is, since the device may have been restarted or replaced. */
void snmp_peer_forget(struct snmp_peer *peer);
/* What to check when the last message gets no answer. */
NEVER_NULL const char *snmp_peer_silence_hint(const struct snmp_peer *peer);

/* Puts the request in `packet`, or v3's discovery if that must come first. */
MUST_CHECK int snmp_encode(struct snmp_peer *peer, const struct snmp_request *request,
                           struct text *packet, struct error *err);

enum snmp_outcome {
    SNMP_FAILED = -1, /* with ERR_DENIED for wrong credentials */
    SNMP_STRAY,       /* it does not answer the last message */
    SNMP_ASK_AGAIN,   /* we have learnt about the engine */
    SNMP_ANSWERED,
};

/* May change the bytes. */
enum snmp_outcome snmp_decode(struct snmp_peer *peer, unsigned char *bytes, size_t length,
                              struct snmp_reply *reply, struct error *err);
