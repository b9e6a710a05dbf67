#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/env.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/simulated_notice.h"

struct common_args {
    int format;
    const char *workspace, *db_folder;
    bool help;
};

static const char *const format_names[] = {"text", "json", "csv", NULL};

static const struct option_spec common_options[] = {
    {.name = "format",
     .value_name = "FORMAT",
     .choices = format_names,
     OPT_CHOICE(struct common_args, format)},
    {.name = "dir",
     .value_name = "FOLDER",
     .help = "The workspace (default $RACKDYNO_DIR, else ./rackdyno-data)",
     OPT_TEXT(struct common_args, workspace)},
    {.name = "db-dir",
     .value_name = "FOLDER",
     .help = "Keep the databases here, on a local disk (default $RACKDYNO_DB_DIR, else the "
             "workspace)",
     OPT_TEXT(struct common_args, db_folder)},
    {.name = "help", .help = "Show this text", OPT_FLAG(struct common_args, help)},
    {0},
};

enum { TABLE_COMMON, TABLE_COMMAND, TABLE_TOPIC, TABLE_COUNT };

struct parse {
    const struct command *command; /* NULL until its name has been read */
    struct topic topic;
    struct options tables[TABLE_COUNT];
    struct strlist operands;
};

static void drop_parse(struct parse *parse)
{
    for (int i = 0; i < TABLE_COUNT; i++)
        drop_options(&parse->tables[i]);
    drop_strlist(&parse->operands);
}

void cli_print(FILE *out, const char *format, ...)
{
    AUTO(drop_text) struct text raw = {0};
    AUTO(drop_text) struct text safe = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&raw, format, args);
    va_end(args);
    text_add_printable(&safe, text_str(&raw), raw.length);
    fputs(text_str(&safe), out);
}

void cli_report(const char *label, const struct error *err)
{
    cli_print(stderr, "%s: %s\n", label, err->message);
    if (err->hint[0])
        cli_print(stderr, "hint: %s\n", err->hint);
}

void cli_report_each(const char *label, const struct strlist *sentences)
{
    for (size_t i = 0; i < sentences->count; i++)
        cli_print(stderr, "%s: %s\n", label, sentences->items[i]);
}

void cli_print_json(const json_t *answer, FILE *out)
{
    AUTO(drop_json) json_t *marked = simulated_mark(answer);
    AUTO(drop_memory) char *text = json_pretty(marked);
    fputs(text, out);
}

/* Reads the option at **cursor, and leaves the cursor on the last word that it used. */
static int read_option(struct parse *parse, char ***cursor, struct error *err)
{
    const char *word = str_equal(**cursor, "-h") ? "--help" : **cursor;
    const char *equals = strchr(word, '=');
    AUTO(drop_memory) char *name = xstrndup(word, strcspn(word, "="));
    AUTO(drop_strlist) struct strlist known = {0};
    for (int i = TABLE_COUNT - 1; i >= 0; i--) {
        const struct option_spec *spec =
            str_starts(name, "--") ? options_find(&parse->tables[i], name + 2) : NULL;
        options_names(&parse->tables[i], "--", &known);
        if (!spec)
            continue;
        const char *value = equals ? equals + 1 : "true";
        if (!equals && spec->type != OPTION_FLAG) {
            if (!(*cursor)[1] || str_starts((*cursor)[1], "--"))
                return error_set(err, ERR_INPUT, "%s needs a value: %s %s", name, name,
                                 spec->value_name);
            value = *++*cursor;
        }
        return options_set(&parse->tables[i], spec, value, err) < 0 ? error_wrap(err, "%s", name)
                                                                    : 0;
    }
    return error_unknown(err, "option", name, &known);
}

static const struct command *find_command(const struct command *const *commands, const char *name)
{
    while (*commands && !str_equal((*commands)->name, name))
        commands++;
    return *commands;
}

/* Leaves the cursor on the last word of the name. */
static int read_command(struct parse *parse, const struct command *const *commands, char ***cursor,
                        struct error *err)
{
    const char *word = **cursor;
    AUTO(drop_memory) char *two_words = xformat("%s %s", word, (*cursor)[1] ? (*cursor)[1] : "");
    parse->command = find_command(commands, two_words);
    if (parse->command)
        ++*cursor;
    else
        parse->command = find_command(commands, word);
    if (parse->command) {
        parse->tables[TABLE_COMMAND] =
            options_new(parse->command->options, parse->command->args_size);
        return 0;
    }
    AUTO(drop_strlist) struct strlist known = {0};
    for (; *commands; commands++)
        if (!(*commands)->internal)
            strlist_add(&known, (*commands)->name);
    return error_unknown(err, "command", word, &known);
}

static int read_topic(struct parse *parse, const char *word, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (size_t i = 0; parse->command->topic(i, &parse->topic); i++) {
        if (str_equal(parse->topic.name, word)) {
            parse->tables[TABLE_TOPIC] = options_new(parse->topic.options, parse->topic.args_size);
            return 0;
        }
        strlist_add(&known, parse->topic.name);
    }
    return error_unknown(err, parse->command->name, word, &known);
}

static int read_words(struct parse *parse, const struct command *const *commands, char **cursor,
                      struct error *err)
{
    for (bool options_over = false; *cursor; cursor++) {
        const char *word = *cursor;
        if (!options_over && str_equal(word, "--")) {
            options_over = true;
        } else if (!options_over && word[0] == '-' && word[1]) {
            if (read_option(parse, &cursor, err) < 0)
                return -1;
        } else if (!parse->command && str_equal(word, "help")) {
            ((struct common_args *)parse->tables[TABLE_COMMON].values)->help = true;
        } else if (!parse->command) {
            if (read_command(parse, commands, &cursor, err) < 0)
                return -1;
        } else {
            if (parse->command->topic && !parse->operands.count && read_topic(parse, word, err) < 0)
                return -1;
            strlist_add(&parse->operands, word);
            options_over = options_over || parse->command->wraps;
        }
    }
    return 0;
}

static int check_usage(const char *program, const struct parse *parse, int format,
                       struct error *err)
{
    const struct command *command = parse->command;
    if (parse->operands.count < command->min_operands)
        error_set(err, ERR_INPUT, "%s needs %s", command->name, command->operands);
    else if (parse->operands.count > command->max_operands)
        error_set(err, ERR_INPUT, "%s does not expect '%s'", command->name,
                  parse->operands.items[command->max_operands]);
    else if (format == FORMAT_CSV && !command->csv)
        error_set(err, ERR_INPUT, "%s prints text or json, not csv", command->name);
    else
        return 0;
    return error_hint(err, "see '%s %s --help'; for example: %s %s", program, command->name,
                      program, command->example);
}

static int dispatch(const struct program *program, char **words, struct error *err)
{
    if (str_equal(words[0], "--version")) {
        printf("%s %s\n", program->name, RACKDYNO_VERSION);
        return EXIT_FINE;
    }
    AUTO(drop_parse) struct parse parse = {0};
    parse.tables[TABLE_COMMON] = options_new(common_options, sizeof(struct common_args));
    if (read_words(&parse, program->commands, words, err) < 0)
        return -1;
    const struct common_args *common = parse.tables[TABLE_COMMON].values;
    if (!parse.command) {
        help_print_program(program, common->help ? stdout : stderr);
        return common->help ? EXIT_FINE : EXIT_BAD_INPUT;
    }
    if (common->help) {
        help_print_command(program, parse.command, parse.topic.name ? &parse.topic : NULL, stdout);
        return EXIT_FINE;
    }
    if (check_usage(program->name, &parse, common->format, err) < 0)
        return -1;
    const char *workspace = common->workspace ? common->workspace : env_get("RACKDYNO_DIR");
    struct invocation call = {
        .program = program,
        .args = parse.tables[TABLE_COMMAND].values,
        .topic_args = parse.tables[TABLE_TOPIC].values,
        .operands = parse.operands,
        .format = (enum format)common->format,
        .workspace = workspace ? workspace : default_workspace(parse.command->name),
        .db_folder = common->db_folder ? common->db_folder : env_get("RACKDYNO_DB_DIR"),
    };
    if (parse.command->workspace)
        simulated_notice(call.workspace);
    return parse.command->run(&call, err);
}

int cli_main(const char *program, const struct command *const *commands, int argc, char **argv)
{
    /* A parent can leave SIGCHLD ignored, which would hide our children's exit statuses, or a
     * standard stream closed, whose number one of our files would then take. */
    signal(SIGCHLD, SIG_DFL);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return EXIT_UNFINISHED;

    struct error err;
    int status =
        dispatch(&(struct program){program, commands, common_options}, argv + (argc > 0), &err);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = error_from_errno(&err, errno, "cannot write to standard output");
    if (status >= 0)
        return status;
    cli_report("error", &err);
    return err.kind == ERR_INPUT || err.kind == ERR_NEWER ? EXIT_BAD_INPUT : EXIT_UNFINISHED;
}
