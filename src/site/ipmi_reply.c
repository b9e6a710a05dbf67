#include "site/ipmi_reply.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/suggest.h"

/* The reply to Get Power Reading, after its completion code. */
enum { DCMI_BYTES = 18, DCMI_GROUP = 0xdc, DCMI_STATE_AT = 17, DCMI_ACTIVE = 0x40 };

int ipmi_dcmi_power(const struct ipmi_client *client, const char *output, double *out_w,
                    struct error *err)
{
    AUTO(drop_strlist) struct strlist words = {0};
    if (str_starts(output, client->dcmi_prefix))
        strlist_split(&words, output + strlen(client->dcmi_prefix), " \r\n");
    unsigned long bytes[DCMI_BYTES] = {0};
    bool whole = words.count >= DCMI_BYTES;
    for (size_t i = 0; whole && i < DCMI_BYTES; i++) {
        const char *word = words.items[i];
        whole = strspn(word, "0123456789abcdefABCDEF") == 2 && !word[2];
        bytes[i] = strtoul(word, NULL, 16);
    }
    if (!whole || bytes[0] != DCMI_GROUP) {
        AUTO(drop_text) struct text shown = {0};
        text_add_printable(&shown, output, strcspn(output, "\n"));
        error_set(err, ERR_SYSTEM, "the BMC's reply is no DCMI power reading: '%.80s'",
                  text_str(&shown));
        return error_hint(err, "if that lasts, name its power sensor in \"sensors\"");
    }
    if (!(bytes[DCMI_STATE_AT] & DCMI_ACTIVE)) {
        error_set(err, ERR_UNAVAILABLE,
                  "the BMC says that its DCMI power reading is deactivated, so it is discarded");
        return error_hint(err, "switch power measurement on in the BMC, or name its power sensor "
                               "in \"sensors\"");
    }
    unsigned long watts = bytes[1] | bytes[2] << 8;
    if (watts == 0 || watts == UINT16_MAX) {
        error_set(err, ERR_UNAVAILABLE, "the BMC's DCMI power reading is %lu W, which is discarded",
                  watts);
        return error_hint(err, "the node may be off, or its supplies may have no sensors");
    }
    *out_w = (double)watts;
    return 0;
}

/* It points into its line. */
struct row {
    const char *key, *name, *value, *unit;
};

/* Cuts the line up. False if it is no sensor's. */
static bool split_row(const struct ipmi_client *client, char *line, struct row *out)
{
    const char *cells[4] = {"", "", "", ""};
    size_t count = 0;
    while (line && count < COUNT_OF(cells))
        cells[count++] = str_trim(strsep(&line, ","));
    size_t at = client->name_column;
    *out = (struct row){cells[client->key_column], cells[at], cells[at + 1], cells[at + 2]};
    return count > at + 2;
}

static void split_lines(const char *output, struct strlist *lines)
{
    AUTO(drop_text) struct text printable = {0};
    text_add_printable(&printable, output, strlen(output));
    strlist_split(lines, text_str(&printable), "\n");
}

/* Gives the only row of that name, which lives in `lines`. */
static int find_row(const struct ipmi_client *client, const char *output, const char *name,
                    struct strlist *lines, struct row *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist in_watts = {0};
    size_t found = 0;
    split_lines(output, lines);
    for (size_t i = 0; i < lines->count; i++) {
        struct row row;
        if (!split_row(client, lines->items[i], &row))
            continue;
        if (str_equal(row.unit, client->watts))
            strlist_add(&in_watts, row.name);
        if (str_equal(row.name, name) && found++ == 0)
            *out = row;
    }
    if (found == 1)
        return 0;
    if (found > 1)
        return error_set(err, ERR_INPUT, "the BMC has %zu sensors named '%s'", found, name);
    if (in_watts.count == 0)
        return error_set(err, ERR_UNAVAILABLE, "the BMC gives no sensor '%s', nor any in watts",
                         name);
    error_unknown(err, "sensor", name, &in_watts);
    return -1;
}

int ipmi_sensor_keys(const struct ipmi_client *client, const char *output,
                     const struct strlist *names, struct strlist *keys, struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        AUTO(drop_strlist) struct strlist lines = {0};
        struct row row;
        if (find_row(client, output, names->items[i], &lines, &row, err) < 0)
            return -1;
        strlist_add(keys, row.key);
    }
    return 0;
}

int ipmi_sensor_power(const struct ipmi_client *client, const char *output,
                      const struct strlist *names, double *out_w, struct error *err)
{
    double sum_w = 0;
    for (size_t i = 0; i < names->count; i++) {
        AUTO(drop_strlist) struct strlist lines = {0};
        struct row row;
        double value;
        if (find_row(client, output, names->items[i], &lines, &row, err) < 0)
            return -1;
        if (parse_number(row.value, &value, err) < 0 || value < 0 || !isfinite(sum_w + value)) {
            error_set(err, ERR_UNAVAILABLE, "sensor '%s' has no reading", row.name);
            return error_hint(err, "that is usual while a node is off or a supply is out");
        }
        if (!str_equal(row.unit, client->watts)) {
            error_set(err, ERR_INPUT, "sensor '%s' is in '%s', not in watts", row.name, row.unit);
            return error_hint(err, "name another in \"sensors\"");
        }
        sum_w += value;
    }
    *out_w = sum_w;
    return 0;
}
