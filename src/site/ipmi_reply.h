/* Reading watts from what an IPMI client printed. */
#pragma once

#include "site/ipmi_client.h"

/* A reading that is deactivated, or 0 W, is ERR_UNAVAILABLE. */
MUST_CHECK int ipmi_dcmi_power(const struct ipmi_client *client, const char *output, double *out_w,
                               struct error *err);
/* Adds to `keys` what the client calls each of `names`, going by its list of all sensors. A name
 * that is missing or is there twice is ERR_INPUT. */
MUST_CHECK int ipmi_sensor_keys(const struct ipmi_client *client, const char *output,
                                const struct strlist *names, struct strlist *keys,
                                struct error *err);
/* The sum of the sensors. It fails unless each of them has a reading in watts. */
MUST_CHECK int ipmi_sensor_power(const struct ipmi_client *client, const char *output,
                                 const struct strlist *names, double *out_w, struct error *err);
