#include "base/clock.h"
#include "site/poller.h"
#include "site/snmp_config.h"

const struct poller_ops snmp_poller = {
    .name = "snmp",
    .interval_ns = NS_PER_S,
    .timeout_ns = 2 * NS_PER_S,
    .read_config = snmp_read_config,
    .drop_config = snmp_drop_config,
    .check_part = snmp_check_part,
};
