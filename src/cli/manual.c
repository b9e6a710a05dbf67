#include "base/file.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/manual_page.h"

struct manual_args {
    const char *output;
};

static const struct option_spec manual_options[] = {
    {.name = "output",
     .value_name = "FOLDER",
     .help = "Write each page to a file here, such as share/man/man1",
     OPT_TEXT(struct manual_args, output)},
    {0},
};

/* Leaves *out NULL if no command is named. */
static int named_command(const struct invocation *call, const struct command **out,
                         struct error *err)
{
    if (!call->operands.count)
        return 0;
    AUTO(drop_memory) char *name = strlist_join(&call->operands, " ");
    AUTO(drop_strlist) struct strlist known = {0};
    for (const struct command *const *each = call->program->commands; *each; each++) {
        if ((*each)->internal)
            continue;
        if (str_equal((*each)->name, name))
            *out = *each;
        strlist_add(&known, (*each)->name);
    }
    return *out ? 0 : error_unknown(err, "command", name, &known);
}

static int write_page(const struct program *program, const struct command *command,
                      const char *folder, json_t *files, struct error *err)
{
    AUTO(drop_text) struct text page = {0};
    manual_page_add(&page, program, command);
    AUTO(drop_memory) char *name = manual_page_name(program, command);
    AUTO(drop_memory) char *path = xformat("%s/%s.1", folder, name);
    json_array_append_new(files, json_text(path));
    return file_commit(path, page.data, page.length, err);
}

static int write_pages(const struct invocation *call, const struct command *only,
                       const char *folder, struct error *err)
{
    AUTO(drop_json) json_t *files = json_array();
    if (folder_make(folder, err) < 0 || write_page(call->program, only, folder, files, err) < 0)
        return -1;
    for (const struct command *const *each = call->program->commands; !only && *each; each++)
        if (!(*each)->internal && write_page(call->program, *each, folder, files, err) < 0)
            return -1;
    if (call->format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = json_document();
        json_object_set(answer, "files", files);
        cli_print_json(answer, stdout);
    } else {
        size_t count = json_array_size(files);
        cli_print(stdout, "Wrote %zu man page%s to %s\n", count, plural(count), folder);
    }
    return EXIT_FINE;
}

static int manual_main(const struct invocation *call, struct error *err)
{
    const struct manual_args *args = call->args;
    const struct command *command = NULL;
    if (named_command(call, &command, err) < 0)
        return -1;
    if (args->output)
        return write_pages(call, command, args->output, err);
    if (call->format == FORMAT_JSON) {
        error_set(err, ERR_INPUT, "a man page is roff, not json");
        return error_hint(err, "with --output FOLDER, the answer lists the files");
    }
    AUTO(drop_text) struct text page = {0};
    manual_page_add(&page, call->program, command);
    fputs(text_str(&page), stdout);
    return EXIT_FINE;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Write the man pages",
    .operands = "[COMMAND]",
    .details = "With --output it writes every page, or that of COMMAND. Without, it prints one\n"
               "page, for 'man -l -' to read.\n",
    .example = "manual --output ~/.local/share/man/man1",
    .options = manual_options,
    .args_size = sizeof(struct manual_args),
    .max_operands = 2,
    .run = manual_main,
};
