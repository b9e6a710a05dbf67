#include "cli/manual_page.h"

#include <ctype.h>
#include <string.h>

#include "cli/catalog.h"

#define MANUAL_PLACE ", which is installed under \\fIshare/doc/rackdyno\\fR.\n"

static const char *const statuses[] = {
    [EXIT_FINE] = "All is fine.",
    [EXIT_FINDING] = "A finding needs attention.",
    [EXIT_BAD_INPUT] = "Bad usage or input.",
    [EXIT_UNFINISHED] = "The command could not finish.",
};

static const char *const variables[][2] = {
    {"RACKDYNO_DIR", "The workspace, unless --dir names one. The default is ./rackdyno-data."},
    {"RACKDYNO_DB_DIR", "Where the databases are kept, unless --db-dir says."},
    {"RACKDYNO_SYSROOT", "A folder that stands in for / when /sys, /proc and /run are used."},
    {"RACKDYNO_NVML", "The NVML library to load, with no fallback."},
};

char *manual_page_name(const struct program *program, const struct command *command)
{
    char *name = command ? xformat("%s %s", program->name, command->name) : xstrdup(program->name);
    for (char *space = name; (space = strchr(space, ' '));)
        *space = '-';
    return name;
}

/* So that what is copied from the page works in a shell: roff would typeset - ' ` ^ and ~. */
static void add_escaped(struct text *out, const char *words)
{
    static const char special[] = "\\-'`^~\"";
    static const char *const escapes[] = {"\\e",   "\\-",   "\\(aq", "\\(ga",
                                          "\\(ha", "\\(ti", "\\(dq"};
    for (; *words; words++) {
        const char *found = strchr(special, *words);
        if (*words == '.' && out->length && out->data[out->length - 1] == '\n')
            text_add(out, "\\&");
        if (found)
            text_add(out, escapes[found - special]);
        else
            text_add_bytes(out, words, 1);
    }
}

/* `before` and `after` are roff. */
static void add(struct text *out, const char *before, const char *words, const char *after)
{
    text_add(out, before);
    add_escaped(out, words);
    text_add(out, after);
}

static void add_entry(struct text *out, const char *term, const char *meaning)
{
    add(out, ".TP\n\\fB", term, "\\fR\n");
    add(out, "", meaning, "\n");
}

static void add_options(struct text *out, const struct catalog_options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        const struct option_spec *spec = options->items[i].spec;
        add(out, ".TP\n\\fB\\-\\-", spec->name, "\\fR");
        if (spec->value_name)
            add(out, " \\fI", spec->value_name, "\\fR");
        add(out, "\n", options->items[i].meaning, "\n");
    }
}

/* An indented line of the details is an example, and keeps its shape. */
static void add_details(struct text *out, const char *details)
{
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, details, "\n");
    text_add(out, ".PP\n");
    for (size_t i = 0; i < lines.count; i++) {
        bool example = lines.items[i][0] == ' ';
        add(out, example ? ".RS 2\n" : "", str_trim(lines.items[i]), example ? "\n.RE\n" : "\n");
    }
}

static void add_topics(struct text *out, const struct command *command)
{
    struct topic topic;
    for (size_t i = 0; command->topic && command->topic(i, &topic); i++) {
        AUTO(drop_catalog_options) struct catalog_options options = {0};
        catalog_options_add(&options, topic.options);
        add(out, ".SS ", command->name, " ");
        add(out, "", topic.name, "\n");
        add(out, "", topic.summary, ".\n");
        add_options(out, &options);
    }
}

static void add_example(struct text *out, const struct program *program,
                        const struct command *command)
{
    add(out, ".SH EXAMPLE\n", program->name, " ");
    add(out, "", command->example, "\n");
}

static void add_link(struct text *out, const struct program *program, const struct command *command,
                     const char *before, const char *after)
{
    AUTO(drop_memory) char *name = manual_page_name(program, command);
    text_add(out, before);
    add(out, "\\fB", name, "\\fR(1)");
    text_add(out, after);
}

static void add_command(struct text *out, const struct program *program,
                        const struct command *command)
{
    add(out, " \\- ", command->summary, "\n.SH SYNOPSIS\n");
    add(out, "\\fB", program->name, " ");
    add(out, "", command->name, "\\fR [\\fIOPTIONS\\fR]");
    if (command->operands)
        add(out, " ", command->operands, "");
    add(out, "\n.SH DESCRIPTION\n", command->summary, ".\n");
    if (command->details)
        add_details(out, command->details);

    AUTO(drop_catalog_options) struct catalog_options options = {0};
    catalog_options_add(&options, command->options);
    catalog_options_add_common(&options, program, command);
    text_add(out, ".SH OPTIONS\n");
    add_options(out, &options);
    add_topics(out, command);
    add_example(out, program, command);

    AUTO(drop_catalog) struct catalog catalog = catalog_new(program);
    add_link(out, program, NULL, ".SH SEE ALSO\n", "");
    for (size_t i = 0; i < catalog.count; i++) {
        bool ours = false;
        for (const struct command **each = catalog.groups[i].commands; *each; each++)
            ours = ours || *each == command;
        for (const struct command **each = catalog.groups[i].commands; ours && *each; each++)
            if (*each != command)
                add_link(out, program, *each, ",\n", "");
    }
    text_add(out, "\n");
    AUTO(drop_memory) char *page = catalog_page(command);
    if (page)
        add(out, ".PP\nThe manual has more, in \\fI", page, "\\fR" MANUAL_PLACE);
}

static void add_program(struct text *out, const struct program *program)
{
    add(out, " \\- a dynamometer for compute clusters\n.SH SYNOPSIS\n\\fB", program->name,
        "\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n");
    add(out, ".SH DESCRIPTION\n",
        "rackdyno benchmarks every node, node pair and GPU under Slurm, and names the parts that "
        "are sick, since when and why. It also finds the settings that do the most work per "
        "joule, accounts a site's energy, and governs GPU clocks beside an LLM server.",
        "\n");
    add(out, ".PP\n",
        "rackdyno has every command, and runs on a login or admin host. rackdyno-node has those "
        "that a compute node needs, and needs only the C library. rackdyno-knob sets clocks and "
        "power caps for both, and is the only program that a sudo rule names.",
        "\n.SH COMMANDS\n");
    AUTO(drop_catalog) struct catalog catalog = catalog_new(program);
    for (size_t i = 0; i < catalog.count; i++) {
        add(out, ".SS ", catalog.groups[i].title, "\n");
        for (const struct command **each = catalog.groups[i].commands; *each; each++) {
            add_link(out, program, *each, ".TP\n", "\n");
            add(out, "", (*each)->summary, "\n");
        }
    }
    text_add(out, ".SH OPTIONS\n");
    add_entry(out, "--help", "List the commands. After a command, show its options.");
    add_entry(out, "--version", "Show the version.");
    text_add(out, ".SH EXIT STATUS\nThe highest that applies.\n");
    add(out, "", "measure returns the status of the command that it ran.", "\n");
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        text_format(out, ".TP\n.B %zu\n%s\n", i, statuses[i]);
    text_add(out, ".SH ENVIRONMENT\n");
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        add_entry(out, variables[i][0], variables[i][1]);
    add_example(out, program, program->commands[0]);
    text_add(out, ".SH SEE ALSO\nThe manual starts at \\fIdocs/README.md\\fR" MANUAL_PLACE);
}

void manual_page_add(struct text *out, const struct program *program, const struct command *command)
{
    AUTO(drop_memory) char *name = manual_page_name(program, command);
    AUTO(drop_memory) char *title = xstrdup(name);
    for (char *letter = title; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    add(out, ".TH ", title, " 1 \"\" \"rackdyno " RACKDYNO_VERSION "\" \"rackdyno manual\"\n");
    /* A hyphenated flag or path could not be copied. */
    add(out, ".nh\n.ad l\n.SH NAME\n", name, "");
    if (command)
        add_command(out, program, command);
    else
        add_program(out, program);
}
