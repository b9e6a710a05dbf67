#include "site/snmp_config.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "site/address.h"

const char *const pdu_vendor_names[] = {"eaton", "apc", "raritan", "servertech", NULL};
const char *const snmp_auth_names[] = {"sha",     "sha-224", "sha-256", "sha-384",
                                       "sha-512", "md5",     NULL};
const char *const snmp_privacy_names[] = {"aes", "aes-192", "aes-256", "des", NULL};

bool snmp_oid_parse(const char *text, struct snmp_oid *out)
{
    out->length = 0;
    for (const char *at = text + (*text == '.');; at++) {
        char *end;
        unsigned long long arc = strtoull(at, &end, 10);
        if (!isdigit((unsigned char)*at) || arc > UINT32_MAX || out->length == OID_MOST_ARCS)
            return false;
        out->arcs[out->length++] = (uint32_t)arc;
        at = end;
        if (*at != '.')
            return !*at && out->length > 2 && out->arcs[0] == 1 && out->arcs[1] < 40;
    }
}

int snmp_oid_order(const struct snmp_oid *a, const struct snmp_oid *b)
{
    for (size_t i = 0; i < a->length && i < b->length; i++)
        if (a->arcs[i] != b->arcs[i])
            return a->arcs[i] < b->arcs[i] ? -1 : 1;
    return (a->length > b->length) - (a->length < b->length);
}

struct oid_text snmp_oid_format(const struct snmp_oid *oid)
{
    struct oid_text out = {""};
    for (size_t i = 0, used = 0; i < oid->length; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%u", i ? "." : "",
                                 oid->arcs[i]);
    return out;
}

static void read_custom_oid(struct fields *fields, struct custom_oid *out)
{
    static const char *const units[] = {"W", "kW", "J", "Wh", "kWh", NULL};
    static const double factors[] = {1, 1e3, 1, 3600, 3.6e6};
    const char *text = NULL;
    double scale = 1;
    field_text(fields, "oid", &text);
    field_text(fields, "part", &out->part);
    field_number(fields, "scale", &scale);
    field_number(fields, "wraps_at", &out->wraps_at);
    int unit = field_choice(fields, "unit", units, -1);
    if (!text || !snmp_oid_parse(text, &out->oid))
        field_fail(fields, "oid", "no MIBs are read; 'snmptranslate -On' gives the numbers",
                   "must be an OID in numbers, as \"1.3.6.1.4.1.99.1.0\"");
    if (unit < 0)
        field_fail(fields, "unit", "give W or kW for power, or J, Wh or kWh for a counter",
                   "is missing");
    if (scale <= 0 || out->wraps_at < 0)
        field_fail(fields, scale <= 0 ? "scale" : "wraps_at", NULL, "must be above zero");
    out->kind = unit < 2 ? READING_POWER_W : READING_ENERGY_J;
    out->scale = unit < 0 ? 0 : scale * factors[unit];
}

static void read_custom_oids(struct fields *fields, struct snmp_config *config)
{
    for (size_t i = 0, count = field_array(fields, "oids"); i < count; i++) {
        struct fields item = fields_enter_item(fields, "oids", i);
        struct custom_oid *added = APPEND(config->oids, config->oid_count);
        read_custom_oid(&item, added);
        for (size_t j = 0; j < i; j++)
            if (str_equal(config->oids[j].part, added->part) &&
                snmp_oid_order(&config->oids[j].oid, &added->oid) == 0)
                field_fail(&item, "oid", "keep one of the two", "would be counted twice");
        fields_leave(fields, &item);
    }
    if (config->oid_count && (config->vendor != PDU_UNKNOWN || config->unit >= 0 ||
                              config->inlets || config->all_outlets))
        field_fail(fields, "oids", "leave those out, or set them to null",
                   "takes the place of vendor, unit, inlets and all_outlets");
}

void *snmp_read_config(struct fields *fields, const char *folder __attribute__((unused)))
{
    static const char *const versions[] = {"2c", "3", NULL};
    struct snmp_config *config = xcalloc(1, sizeof *config);
    *config = (struct snmp_config){.port = 161, .unit = -1, .context = ""};
    address_read(fields, &config->host, &config->port);
    config->version = json_integer_value(field_any(fields, "version")) == 3
                          ? SNMP_V3
                          : field_choice(fields, "version", versions, SNMP_BY_CREDENTIALS);
    config->auth = (enum snmp_auth)field_choice(fields, "auth", snmp_auth_names, AUTH_SHA);
    config->privacy =
        (enum snmp_privacy)field_choice(fields, "privacy", snmp_privacy_names, PRIVACY_AES);
    field_text(fields, "context", &config->context);
    config->vendor = field_choice(fields, "vendor", pdu_vendor_names, PDU_UNKNOWN);
    field_integer(fields, "unit", 0, 255, &config->unit);
    field_integer(fields, "inlets", 1, 255, &config->inlets);
    field_bool(fields, "all_outlets", &config->all_outlets);
    read_custom_oids(fields, config);
    return config;
}

void snmp_drop_config(void *config)
{
    struct snmp_config *own = config;
    free(own->host);
    free(own->oids);
    free(own);
}

int snmp_check_part(const void *config, const char *part, struct error *err)
{
    const struct snmp_config *own = config;
    for (size_t i = 0; i < own->oid_count; i++)
        if (str_equal(own->oids[i].part, part))
            return 0;
    if (own->oid_count) {
        error_set(err, ERR_INPUT, "none of the meter's \"oids\" has the part '%.40s'", part);
        return error_hint(err, "add one with that \"part\"");
    }
    /* An outlet has one spelling, or two nodes could both claim it. */
    const char *last = strrchr(part, '.') ? strrchr(part, '.') + 1 : part;
    if (!part[strspn(part, "0123456789.")] && part[0] != '.' && *last >= '1')
        return 0;
    error_set(err, ERR_INPUT, "'%.40s' is not an outlet's number", part);
    return error_hint(err, "write 7, a range as [1-24], or 2.7 for outlet 7 of a chain's unit 2");
}
