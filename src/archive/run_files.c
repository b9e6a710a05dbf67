#include "archive/run_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "archive/bundle.h"
#include "base/file.h"

/* Folders are always looked at before the archive, which is in place before any file goes. */

#define LARGEST_DOCUMENT_BYTES (64 * MIB)

char *run_archive_path(const char *runs_folder, const char *campaign_or_run)
{
    return xformat("%s/%.*s" ARCHIVE_SUFFIX, runs_folder, (int)strcspn(campaign_or_run, "/"),
                   campaign_or_run);
}

/* A missing archive is one with no frames. */
static int open_archive(const char *runs_folder, const char *run, struct bundle *out,
                        struct error *err)
{
    AUTO(drop_memory) char *path = run_archive_path(runs_folder, run);
    return bundle_open(path, out, err) == 0 || err->kind == ERR_UNAVAILABLE ? 0 : -1;
}

static int visit_span(const char *runs_folder, const char *low, const char *high,
                      bundle_visitor *visit, void *context, struct error *err)
{
    AUTO(drop_bundle) struct bundle bundle = {0};
    if (open_archive(runs_folder, low, &bundle, err) < 0)
        return -1;
    for (size_t i = 0; i < bundle.count; i++)
        if (bundle_frame_spans(&bundle, i, low, high) &&
            bundle_visit(&bundle, i, visit, context, err) < 0)
            return -1;
    return 0;
}

struct listing {
    const char *prefix;
    struct strlist *names;
};

static int list_member(const struct bundle_member *member, void *context, struct error *err)
{
    (void)err;
    struct listing *listing = context;
    if (str_starts(member->name, listing->prefix)) {
        const char *rest = member->name + strlen(listing->prefix);
        if (!strchr(rest, '/'))
            strlist_add(listing->names, rest);
    }
    return 0;
}

int run_files_list(const char *runs_folder, const char *run, struct strlist *names,
                   struct error *err)
{
    AUTO(drop_memory) char *folder = xformat("%s/%s", runs_folder, run);
    AUTO(drop_memory) char *low = xformat("%s/", run);
    AUTO(drop_memory) char *high = xformat("%s%c", run, '/' + 1);
    bool loose = folder_list(folder, names, err) == 0;
    if ((!loose && err->kind != ERR_UNAVAILABLE) ||
        visit_span(runs_folder, low, high, list_member, &(struct listing){low, names}, err) < 0)
        return -1;
    strlist_sort_unique(names);
    return loose || names->count ? 0 : error_from_errno(err, ENOENT, "cannot list '%s'", folder);
}

struct stream {
    const char *name;
    run_file_sink *sink;
    void *context;
    bool found;
};

static int stream_member(const struct bundle_member *member, void *context, struct error *err)
{
    struct stream *stream = context;
    char buffer[16384];
    if (!str_equal(member->name, stream->name))
        return 0;
    if (member->is_folder)
        return error_set(err, ERR_INPUT, "'%s' is a folder", member->name);
    if (member->link)
        return error_set(err, ERR_INPUT, "'%s' is a link to '%s'", member->name, member->link);
    stream->found = true;
    for (ssize_t count; (count = bundle_read(member, buffer, sizeof buffer, err)) != 0;)
        if (count < 0 || stream->sink(buffer, (size_t)count, stream->context, err) < 0)
            return -1;
    return 0;
}

static int stream_fd(int fd, const char *path, const struct stream *stream, struct error *err)
{
    char buffer[16384];
    for (ssize_t count; (count = read(fd, buffer, sizeof buffer)) != 0;) {
        if (count < 0 && errno == EISDIR)
            return error_set(err, ERR_INPUT, "'%s' is a folder", stream->name);
        if (count < 0)
            return error_from_errno(err, errno, "cannot read '%s'", path);
        if (stream->sink(buffer, (size_t)count, stream->context, err) < 0)
            return -1;
    }
    return 0;
}

int run_file_stream(const char *runs_folder, const char *run, const char *name, run_file_sink *sink,
                    void *context, struct error *err)
{
    AUTO(drop_memory) char *member = xformat("%s/%s", run, name);
    AUTO(drop_memory) char *path = xformat("%s/%s", runs_folder, member);
    struct stream stream = {member, sink, context, false};
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        return stream_fd(fd, path, &stream, err);
    if (errno != ENOENT && errno != ESTALE)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    if (visit_span(runs_folder, member, member, stream_member, &stream, err) < 0)
        return -1;
    return stream.found ? 0 : error_from_errno(err, ENOENT, "cannot open '%s'", path);
}

struct gathering {
    const char *name;
    struct text *text;
    size_t limit_bytes;
};

static int gather(const char *bytes, size_t length, void *context, struct error *err)
{
    struct gathering *gathering = context;
    if (gathering->text->length + length > gathering->limit_bytes)
        return error_set(err, ERR_INPUT, "'%s': larger than the limit of %zu bytes",
                         gathering->name, gathering->limit_bytes);
    text_add_bytes(gathering->text, bytes, length);
    return 0;
}

int run_file_read(const char *runs_folder, const char *run, const char *name, size_t limit_bytes,
                  struct text *out, struct error *err)
{
    AUTO(drop_memory) char *member = xformat("%s/%s", run, name);
    return run_file_stream(runs_folder, run, name, gather,
                           &(struct gathering){member, out, limit_bytes}, err);
}

static int parse(const char *path, const struct text *text, json_t **out, struct error *err)
{
    json_error_t syntax;
    AUTO(drop_json) json_t *document =
        json_loadb(text_str(text), text->length, JSON_REJECT_DUPLICATES, &syntax);
    if (!json_is_object(document))
        return error_set(err, ERR_INPUT, "%s: not a JSON object: %s", path,
                         document ? "it is an array" : syntax.text);
    if (format_version_check(json_get_integer(document, "format_version"), err) < 0)
        return error_wrap(err, "%s", path);
    *out = TAKE(document);
    return 0;
}

int run_file_load(const char *runs_folder, const char *run, const char *name, json_t **out,
                  struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/%s/%s", runs_folder, run, name);
    AUTO(drop_text) struct text text = {0};
    if (json_load_document(path, LARGEST_DOCUMENT_BYTES, out, err) == 0)
        return 0;
    if (err->kind != ERR_UNAVAILABLE ||
        run_file_read(runs_folder, run, name, LARGEST_DOCUMENT_BYTES, &text, err) < 0)
        return -1;
    return parse(path, &text, out, err);
}

static int find_below(const char *folder, int depth, struct strlist *paths, struct error *err)
{
    if (depth == 0) {
        AUTO(drop_memory) char *path = path_join(folder, RESULT_FILE);
        if (file_exists(path))
            strlist_adopt(paths, TAKE(path));
        return 0;
    }
    AUTO(drop_strlist) struct strlist names = {0};
    if (folder_list(folder, &names, err) < 0)
        return err->kind == ERR_UNAVAILABLE ? 0 : -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *inner = path_join(folder, names.items[i]);
        if (find_below(inner, depth - 1, paths, err) < 0)
            return -1;
    }
    return 0;
}

static int find_loose(const char *runs_folder, const char *campaign, struct strlist *paths,
                      struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(runs_folder, campaign);
    return find_below(folder, RUN_FILE_DEPTH - 1, paths, err);
}

/* The results in one frame, which count only once all of it has been read. */
struct batch {
    const char *runs_folder;
    bool names_only;
    struct strlist paths;
    struct text *texts;
    size_t count;
};

static void drop_batch(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        drop_text(&batch->texts[i]);
    free(batch->texts);
    drop_strlist(&batch->paths);
}

static int add_to_batch(const struct bundle_member *member, void *context, struct error *err)
{
    struct batch *batch = context;
    strlist_adopt(&batch->paths, xformat("%s/%s", batch->runs_folder, member->name));
    if (batch->names_only)
        return 0;
    struct gathering gathering = {member->name, APPEND(batch->texts, batch->count),
                                  LARGEST_DOCUMENT_BYTES};
    return stream_member(member, &(struct stream){member->name, gather, &gathering, false}, err);
}

int run_results_find(const char *runs_folder, const char *campaign, struct strlist *paths,
                     struct error *err)
{
    AUTO(drop_bundle) struct bundle bundle = {0};
    struct error damage; /* which run_results_visit() reports */
    if (find_loose(runs_folder, campaign, paths, err) < 0)
        return -1;
    if (open_archive(runs_folder, campaign, &bundle, &damage) < 0 || !bundle.count)
        return 0;
    for (size_t i = 0; i < bundle.count && bundle.frames[i].section == BUNDLE_FRONT; i++) {
        AUTO(drop_batch) struct batch batch = {.runs_folder = runs_folder, .names_only = true};
        if (bundle_visit(&bundle, i, add_to_batch, &batch, &damage) == 0)
            strlist_add_all(paths, &batch.paths);
    }
    strlist_sort_unique(paths);
    return 0;
}

static int note_damage(struct strlist *damaged, const struct error *err)
{
    if (err->kind == ERR_NEWER)
        return -1;
    strlist_add(damaged, err->message);
    return 0;
}

static int visit_batch(const struct batch *batch, const struct strlist *seen,
                       run_result_visitor *visit, void *context, struct strlist *damaged,
                       struct error *err)
{
    for (size_t i = 0; i < batch->count; i++) {
        AUTO(drop_json) json_t *result = NULL;
        if (strlist_sorted_has(seen, batch->paths.items[i]))
            continue;
        if (parse(batch->paths.items[i], &batch->texts[i], &result, err) == 0)
            visit(batch->paths.items[i], result, context);
        else if (note_damage(damaged, err) < 0)
            return -1;
    }
    return 0;
}

int run_results_visit(const char *runs_folder, const char *campaign, run_result_visitor *visit,
                      void *context, struct strlist *damaged, struct error *err)
{
    AUTO(drop_strlist) struct strlist paths = {0};
    AUTO(drop_strlist) struct strlist seen = {0};
    AUTO(drop_bundle) struct bundle bundle = {0};
    if (find_loose(runs_folder, campaign, &paths, err) < 0)
        return -1;
    for (size_t i = 0; i < paths.count; i++) {
        AUTO(drop_json) json_t *result = NULL;
        if (json_load_document(paths.items[i], LARGEST_DOCUMENT_BYTES, &result, err) == 0)
            visit(paths.items[i], result, context);
        else if (err->kind == ERR_UNAVAILABLE)
            continue;
        else if (note_damage(damaged, err) < 0)
            return -1;
        strlist_adopt(&seen, TAKE(paths.items[i]));
    }
    if (open_archive(runs_folder, campaign, &bundle, err) < 0)
        return note_damage(damaged, err);
    if (bundle.count)
        strlist_sort_unique(&seen);
    for (size_t i = 0; i < bundle.count && bundle.frames[i].section == BUNDLE_FRONT; i++) {
        AUTO(drop_batch) struct batch batch = {.runs_folder = runs_folder};
        if (bundle_visit(&bundle, i, add_to_batch, &batch, err) < 0)
            strlist_add(damaged, err->message);
        else if (visit_batch(&batch, &seen, visit, context, damaged, err) < 0)
            return -1;
    }
    return 0;
}
