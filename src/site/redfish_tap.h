/* A tap is a place in a Redfish service where one kind of reading of one channel is found. */
#pragma once

#include "site/reading.h"
#include "site/redfish_client.h"

enum redfish_shape {
    REDFISH_POWER_WATTS, /* the properties of those names, as in EnvironmentMetrics or an outlet */
    REDFISH_ENERGY_JOULES,
    REDFISH_ENERGY_KWH,
    REDFISH_POWER_SENSOR,
    REDFISH_ENERGY_SENSOR,
    REDFISH_POWER_CONTROL, /* of the old Power resource */
    REDFISH_OLD_SUPPLIES,  /* the sum of the supplies' inputs in that resource */
    REDFISH_SUPPLIES,      /* the same, from a PowerSubsystem */
};

struct redfish_tap {
    char *link;
    enum redfish_shape shape;
    bool of_chassis;  /* which its BMC alone keeps above 0, so that 0 means "not measured" */
    char *part;       /* NULL for the whole meter */
    char *reset_time; /* a counter's, as last seen */
    bool has_read;    /* in some poll; until then, the model may lack this reading */
};

/* Starts as {0}. */
struct redfish_taps {
    struct redfish_tap *items;
    size_t count;
};
void drop_redfish_taps(struct redfish_taps *taps);

enum reading_kind redfish_tap_kind(const struct redfish_tap *tap);
/* Reads `resource`, which came from the tap's link, and may get more. The value is in W or J, and
 * NaN if the service has none. The time is left to the caller. */
MUST_CHECK int redfish_tap_read(struct redfish_client *client, struct redfish_tap *tap,
                                const json_t *resource, struct site_reading *out,
                                struct error *err);
