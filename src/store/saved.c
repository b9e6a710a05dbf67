#include "store/saved.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"

#define SUFFIX ".json"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { LONGEST_NAME = 100 };

static const char *const folders[] = {
    [SAVED_FIT] = "fits", [SAVED_ACCOUNT] = "accounts", [SAVED_GREEN500] = "green500"};

int saved_check_name(const char *name, struct error *err)
{
    if (!name || (name[0] && name[0] != '.' && name[0] != '-' && strlen(name) <= LONGEST_NAME &&
                  !name[strspn(name, NAME_CHARACTERS)]))
        return 0;
    error_set(err, ERR_INPUT, "--save takes a name, and '%s' is none", name);
    return error_hint(err, "use up to %d letters, digits, '.', '_' and '-', as in a100-gemm",
                      LONGEST_NAME);
}

int saved_put(const char *workspace_root, enum saved_kind kind, const char *name,
              const char *source, json_t *answer, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    if (saved_check_name(name, err) < 0 ||
        workspace_locate(workspace_root, NULL, &workspace, err) < 0 ||
        workspace_open(&workspace, true, err) < 0)
        return -1;
    AUTO(drop_memory) char *folder = path_join(workspace.root, folders[kind]);
    AUTO(drop_memory) char *path = xformat("%s/%s" SUFFIX, folder, name);
    AUTO(drop_json) json_t *entry = json_document();
    json_put_time(entry, "saved", clock_utc_ns());
    json_put_text(entry, "source", source);
    json_object_set(entry, "answer", answer);
    return folder_make(folder, err) < 0 ? -1 : json_save(path, entry, err);
}

/* NULL, with a note, if it cannot be used. The caller releases it. */
static json_t *load(const char *folder, const char *file, struct strlist *notes)
{
    AUTO(drop_memory) char *path = path_join(folder, file);
    AUTO(drop_memory) char *name = xstrndup(file, strlen(file) - strlen(SUFFIX));
    AUTO(drop_json) json_t *entry = NULL;
    struct error err;
    if (json_load_document(path, 256 * MIB, &entry, &err) < 0) {
        strlist_adopt(notes, xformat("A saved answer is left out: %s.", err.message));
        return NULL;
    }
    if (!json_is_object(json_object_get(entry, "answer")) || !json_get_time_ns(entry, "saved")) {
        strlist_adopt(notes, xformat("%s is left out: --save did not write it.", path));
        return NULL;
    }
    json_put_text(entry, "name", name);
    /* A report is passed on, and the folders on its author's machine are nobody else's business. */
    const char *source = json_get_text(entry, "source");
    AUTO(drop_memory) char *last = source ? path_last(source) : NULL;
    json_put_text(entry, "source", last);
    json_object_del(json_object_get(entry, "answer"), "file");
    return TAKE(entry);
}

int saved_list(const struct workspace *workspace, enum saved_kind kind, size_t most,
               json_t *entries, struct strlist *notes, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace->root, folders[kind]);
    AUTO(drop_strlist) struct strlist files = {0};
    AUTO(drop_json) json_t *newest = json_array();
    size_t older = 0;
    if (folder_exists(folder) && folder_list(folder, &files, err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        json_t *entry = file[0] != '.' && str_ends(file, SUFFIX) ? load(folder, file, notes) : NULL;
        if (!entry)
            continue;
        int64_t saved_ns = json_get_time_ns(entry, "saved");
        size_t place = json_array_size(newest);
        while (place && json_get_time_ns(json_array_get(newest, place - 1), "saved") < saved_ns)
            place--;
        json_array_insert_new(newest, place, entry);
        older += json_array_remove(newest, most) == 0;
    }
    if (older)
        strlist_adopt(notes, xformat("Left out %zu older answer%s in %s/.", older, plural(older),
                                     folders[kind]));
    json_array_extend(entries, newest);
    return 0;
}
