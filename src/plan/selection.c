#include "plan/selection.h"

#include <math.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/quantity.h"
#include "base/text.h"

int selection_add_hosts(struct strlist *names, const struct strlist *lists, struct error *err)
{
    for (size_t i = 0; i < lists->count; i++) {
        size_t before = names->count;
        if (hostlist_expand(lists->items[i], names, err) < 0)
            return -1;
        if (names->count == before)
            return error_set(err, ERR_INPUT, "the host list '%s' names no node", lists->items[i]);
    }
    strlist_sort_unique(names);
    return 0;
}

/* An empty list would mean "everything", which is the opposite of what its writer expects. */
static void read_list(struct fields *fields, const char *key, bool may_be_empty,
                      struct strlist *out)
{
    field_texts(fields, key, out);
    if (field_any(fields, key) && !out->count && !may_be_empty)
        field_fail(fields, key, "leave it out to select all", "is empty, so it selects nothing");
}

static void read_hosts(struct fields *fields, const char *key, bool may_be_empty,
                       struct strlist *out)
{
    AUTO(drop_strlist) struct strlist lists = {0};
    struct error cause;
    read_list(fields, key, may_be_empty, &lists);
    if (selection_add_hosts(out, &lists, &cause) < 0)
        field_fail_with(fields, key, &cause);
}

void selection_read(struct fields *fields, struct selection *out)
{
    read_list(fields, "partitions", false, &out->partitions);
    read_hosts(fields, "nodes", false, &out->nodes);
    read_hosts(fields, "exclude", true, &out->exclude);
    read_list(fields, "features", true, &out->features);
}

void selection_strip(json_t *object)
{
    static const char *const keys[] = {"partitions", "nodes", "exclude", "features"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_del(object, keys[i]);
}

void drop_selection(struct selection *selection)
{
    drop_strlist(&selection->partitions);
    drop_strlist(&selection->nodes);
    drop_strlist(&selection->exclude);
    drop_strlist(&selection->features);
}

bool selection_admits(const struct selection *selection, const char *node,
                      const struct strlist *partitions, const struct strlist *features)
{
    if ((selection->nodes.count && !strlist_sorted_has(&selection->nodes, node)) ||
        strlist_sorted_has(&selection->exclude, node))
        return false;
    for (size_t i = 0; i < selection->features.count; i++)
        if (!strlist_has(features, selection->features.items[i]))
            return false;
    for (size_t i = 0; i < selection->partitions.count; i++)
        if (strlist_has(partitions, selection->partitions.items[i]))
            return true;
    return selection->partitions.count == 0;
}

int sample_size_parse(const char *text, struct sample_size *out, struct error *err)
{
    bool share = str_ends(text, "%");
    AUTO(drop_memory) char *digits = xstrndup(text, strlen(text) - share);
    double size;
    if (parse_number(digits, &size, err) < 0 || size <= 0 ||
        size > (share ? 100 : HOSTLIST_LIMIT) || (!share && size != floor(size))) {
        error_set(err, ERR_INPUT, "'%.60s' is not a sample size", text);
        return error_hint(err, "give a number of nodes, such as 40, or a share, such as 10%%");
    }
    *out = share ? (struct sample_size){.pct = size} : (struct sample_size){.count = (size_t)size};
    return 0;
}

size_t sample_size_of(struct sample_size size, size_t available)
{
    size_t wanted = size.pct > 0 ? (size_t)ceil(size.pct * (double)available / 100) : size.count;
    return wanted && wanted < available ? wanted : available;
}
