/* Where each maker's PDUs keep their power and energy. */
#pragma once

#include "site/snmp_config.h"

/* One value of an inlet or an outlet. An OID of length 0 does not apply. */
struct pdu_sensor {
    int64_t unit;    /* of a daisy chain */
    char outlet[40]; /* with its unit, "1.7"; empty for an inlet */
    enum reading_kind kind;
    struct snmp_oid value;
    double scale;          /* W or J for each count; NaN if the device does not say */
    double wraps_at;       /* in counts; 0 if unknown */
    struct snmp_oid stamp; /* changes when the counter is reset */
    struct snmp_oid sign;  /* is negative when the value means nothing */
    struct snmp_oid flag;  /* is other than 1 when the value means nothing */
};

/* Starts as {0}. Every inlet has sensors of both kinds here, whether or not the device has them, so
 * that no sum can leave one out. */
struct pdu_layout {
    struct pdu_sensor *sensors;
    size_t sensor_count;
    int64_t *inlet_units; /* the unit of each inlet */
    size_t inlet_count;
    size_t units_claimed; /* how many units the device says that it has; 0 if it does not */
};

void drop_pdu_layout(struct pdu_layout *layout);

struct pdu_vendor_ops {
    const char *title;
    const char *object_id; /* its sysObjectID is this or below it */
    int64_t first_unit;
    /* What to walk, each ending with NULL. */
    const char *const *inlet_columns, *const *outlet_columns;
    /* `facts` has what the walks found: a number or text for each OID. */
    void (*lay_out)(json_t *facts, struct pdu_layout *out);
};

/* By enum pdu_vendor. */
extern const struct pdu_vendor_ops pdu_vendors[];
enum pdu_vendor pdu_vendor_recognise(const char *object_id);
