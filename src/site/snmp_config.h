/* What a site file says about an SNMP meter. */
#pragma once

#include "base/fields.h"
#include "site/reading.h"

enum { OID_MOST_ARCS = 40 };

struct snmp_oid {
    uint32_t arcs[OID_MOST_ARCS];
    size_t length;
};

/* Reads "1.3.6.1", with or without a leading dot. */
MUST_CHECK bool snmp_oid_parse(const char *text, struct snmp_oid *out);
/* In the order of a walk. */
int snmp_oid_order(const struct snmp_oid *a, const struct snmp_oid *b);

struct oid_text {
    char text[OID_MOST_ARCS * 11 + 1];
};

struct oid_text snmp_oid_format(const struct snmp_oid *oid);

enum pdu_vendor { PDU_UNKNOWN = -1, PDU_EATON, PDU_APC, PDU_RARITAN, PDU_SERVERTECH };
enum snmp_auth { AUTH_SHA, AUTH_SHA_224, AUTH_SHA_256, AUTH_SHA_384, AUTH_SHA_512, AUTH_MD5 };
enum snmp_privacy { PRIVACY_AES, PRIVACY_AES_192, PRIVACY_AES_256, PRIVACY_DES };
/* As in a site file, each ending with NULL. */
extern const char *const pdu_vendor_names[], *const snmp_auth_names[], *const snmp_privacy_names[];

struct custom_oid {
    struct snmp_oid oid;
    const char *part; /* NULL for the whole meter */
    enum reading_kind kind;
    double scale;    /* W or J for each count */
    double wraps_at; /* in counts; 0 if not given */
};

struct snmp_config {
    char *host; /* without the port */
    int64_t port;
    enum { SNMP_BY_CREDENTIALS = -1, SNMP_V2C, SNMP_V3 } version;
    enum snmp_auth auth;
    enum snmp_privacy privacy;
    const char *context;
    enum pdu_vendor vendor; /* PDU_UNKNOWN to ask the device */
    int64_t unit;           /* of a daisy chain; -1 for all */
    int64_t inlets;         /* how many it must show; 0 if not given */
    bool all_outlets;
    struct custom_oid *oids;
    size_t oid_count;
};

/* The members of snmp_poller that have these names. */
void *snmp_read_config(struct fields *fields, const char *folder);
void snmp_drop_config(void *config);
MUST_CHECK int snmp_check_part(const void *config, const char *part, struct error *err);
