#include "cli/findings_view.h"

#include <string.h>

#include "base/file.h"
#include "base/hostlist.h"
#include "base/suggest.h"
#include "cli/command.h"
#include "job/job.h"

enum { MOST_TARGETS_NAMED = 300 };

char *name_targets(struct strlist *targets)
{
    strlist_sort_unique(targets);
    struct strlist nodes = {0};
    struct text names = {0};
    size_t unnamed = 0;
    for (size_t i = 0; i < targets->count; i++) {
        AUTO(drop_memory) char *brief = target_brief(targets->items[i]);
        if (!strchr(targets->items[i], '+'))
            strlist_add(&nodes, targets->items[i]);
        else if (names.length < MOST_TARGETS_NAMED)
            text_format(&names, "%s%s", names.length ? "," : "", brief);
        else
            unnamed++;
    }
    AUTO(drop_memory) char *compressed = hostlist_compress(&nodes);
    text_format(&names, "%s%s", names.length && nodes.count ? "," : "", compressed);
    if (unnamed)
        text_format(&names, " and %zu more", unnamed);
    drop_strlist(&nodes);
    return text_take(&names);
}

static void print_indented(const char *paragraph)
{
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, paragraph, "\n");
    for (size_t i = 0; i < lines.count; i++)
        cli_print(stdout, "      %s%s\n", i ? "| " : "", lines.items[i]);
}

static void print_headline(const struct finding *findings, size_t count)
{
    AUTO(drop_strlist) struct strlist targets = {0};
    AUTO(drop_strlist) struct strlist benchmarks = {0};
    for (size_t i = 0; i < count; i++) {
        strlist_add(&targets, findings[i].target ? findings[i].target : "the whole group");
        strlist_add_new(&benchmarks, findings[i].benchmark);
    }
    AUTO(drop_memory) char *names = name_targets(&targets);
    AUTO(drop_memory) char *tests = strlist_join(&benchmarks, ", ");
    AUTO(drop_memory) char *id =
        count == 1 ? xformat(" [%s]", finding_id(findings).text) : xstrdup("");
    cli_print(stdout, "  %s: %s in %s: %s%s%s\n", finding_kind_names[findings->kind], names, tests,
              findings->summary, findings->confirmed ? " (confirmed)" : "", id);
}

/* `ack` needs them, and `show` leads from many targets to one. */
static void print_ids(const struct finding *findings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!str_equal(findings[i].target, findings->target))
            return;
    for (size_t i = 0; count > 1 && i < count; i++)
        if (findings[i].severity > SEVERITY_INFO)
            cli_print(stdout, "      in %s [%s]\n", findings[i].benchmark,
                      finding_id(&findings[i]).text);
}

/* With the evidence of the first. */
static void print_alike(const struct workspace *workspace, const struct finding *findings,
                        size_t count)
{
    print_headline(findings, count);
    print_ids(findings, count);
    for (size_t i = 0; i < findings->evidence.count; i++)
        print_indented(findings->evidence.items[i]);
    if (findings->likely_cause)
        cli_print(stdout, "      likely cause, not proven: %s\n", findings->likely_cause);
    if (findings->kind != FINDING_FAILED || !findings->run)
        return;
    AUTO(drop_memory) char *folder = path_join(workspace->runs_folder, findings->run);
    if (folder_exists(folder))
        cli_print(stdout, "      see %s\n", folder);
    else
        cli_print(stdout, "      see 'rackdyno show %s'\n", findings->run);
}

void finding_print(const struct workspace *workspace, const struct finding *finding)
{
    print_alike(workspace, finding, 1);
}

static bool says_the_same(const struct finding *a, const struct finding *b)
{
    return a->kind == b->kind && str_equal(a->summary, b->summary) &&
           a->confirmed == b->confirmed &&
           (a->kind == FINDING_UNTESTED ||
            (a->kind == FINDING_FAILED && str_equal(a->benchmark, b->benchmark)));
}

void findings_print(const struct workspace *workspace, const struct findings *findings,
                    const struct acknowledged *acknowledged)
{
    printf("\n%s\n", findings->count ? "Findings" : "No findings.");
    for (size_t first = 0, end; first < findings->count; first = end) {
        for (end = first + 1; end < findings->count; end++)
            if (!says_the_same(&findings->items[first], &findings->items[end]))
                break;
        print_alike(workspace, findings->items + first, end - first);
    }
    for (size_t i = 0; i < acknowledged->findings.count; i++) {
        const json_t *ack = json_array_get(acknowledged->acks, i);
        const char *reason = json_get_text(ack, "reason");
        printf("%s", i ? "" : "\nAcknowledged\n");
        print_headline(&acknowledged->findings.items[i], 1);
        cli_print(stdout, "      until %.16s UTC: %s\n", json_get_text(ack, "until"),
                  reason ? reason : "");
    }
}

void findings_put_json(json_t *answer, const struct findings *findings,
                       const struct acknowledged *acknowledged)
{
    json_t *current = json_put_array(answer, "findings");
    json_t *silenced = json_put_array(answer, "acknowledged");
    for (size_t i = 0; i < findings->count; i++)
        json_array_append_new(current, finding_to_json(&findings->items[i]));
    for (size_t i = 0; i < acknowledged->findings.count; i++) {
        json_t *item = finding_to_json(&acknowledged->findings.items[i]);
        json_object_set(item, "ack", json_array_get(acknowledged->acks, i));
        json_array_append_new(silenced, item);
    }
}

int fail_on_read(const char *text, struct fail_on *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist words = {0};
    *out = (struct fail_on){.by_default = !text};
    if (text && !str_equal(text, "none"))
        strlist_split(&words, text, ", ");
    for (size_t i = 0; i < words.count; i++) {
        int kind = choice_find("kind of finding", words.items[i], finding_kind_names, err);
        if (kind < 0)
            return error_wrap(err, "--fail-on");
        out->kinds[kind] = true;
    }
    return 0;
}

bool fail_on_applies(const struct fail_on *fail_on, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (fail_on->by_default ? findings->items[i].severity > SEVERITY_INFO
                                : fail_on->kinds[findings->items[i].kind])
            return true;
    return false;
}
