#include "cli/catalog.h"

#include <string.h>

enum { GROUP_MAX = 8 };

static const struct {
    const char *title;
    struct {
        const char *command, *page;
    } members[GROUP_MAX];
} jobs[] = {
    {"Start here", {{"demo", "demo"}, {"init", "plans"}, {"doctor", "doctor"}}},
    {"Benchmark a cluster",
     {{"check", "plans"},
      {"status", "campaigns"},
      {"resume", "campaigns"},
      {"cancel", "campaigns"},
      {"daemon", "daemon"}}},
    {"See what is wrong",
     {{"report", "report"}, {"serve", "serve"}, {"analyze", "analyze"}, {"show", "analyze"}}},
    {"Act on findings",
     {{"ack", "analyze"}, {"actions", "acting"}, {"undrain", "acting"}, {"health", "acting"}}},
    {"Look at one machine",
     {{"measure", "measure"}, {"probe", "probes"}, {"state", "state"}, {"extract", "parsers"}}},
    {"Find a sweet spot", {{"sweep", "sweep"}, {"fit", "fit"}, {"knob", "knobs"}}},
    {"Account energy",
     {{"record", "record"},
      {"energy", "energy"},
      {"project", "carbon"},
      {"carbon", "carbon"},
      {"green500", "green500"}}},
    {"Govern an LLM server",
     {{"govern", "govern"},
      {"govern simulate", "govern-simulate"},
      {"govern trial", "govern-trial"},
      {"govern characterise", "govern-trial"},
      {"load", "load"}}},
    {"Keep the results",
     {{"query", "store"},
      {"import", "import"},
      {"export", "store"},
      {"archive", "archive"},
      {"rebuild", "store"}}},
    {"Set up the shell", {{"manual", "help"}, {"completion", "help"}}},
};

char *catalog_page(const struct command *command)
{
    for (size_t job = 0; job < COUNT_OF(jobs); job++)
        for (size_t i = 0; i < GROUP_MAX; i++)
            if (str_equal(jobs[job].members[i].command, command->name))
                return xformat("docs/%s.md", jobs[job].members[i].page);
    return NULL;
}

static void add_command(struct catalog *catalog, const char *title, const struct command *command)
{
    if (!catalog->count || !str_equal(catalog->groups[catalog->count - 1].title, title))
        catalog->groups[catalog->count++].title = title;
    struct catalog_group *group = &catalog->groups[catalog->count - 1];
    size_t count = 0;
    while (group->commands && group->commands[count])
        count++;
    group->commands = xreallocarray(group->commands, count + 2, sizeof(const struct command *));
    group->commands[count] = command;
    group->commands[count + 1] = NULL;
}

struct catalog catalog_new(const struct program *program)
{
    struct catalog catalog = {.groups = xcalloc(COUNT_OF(jobs) + 1, sizeof(struct catalog_group))};
    for (size_t job = 0; job < COUNT_OF(jobs); job++)
        for (size_t i = 0; i < GROUP_MAX; i++)
            for (const struct command *const *each = program->commands; *each; each++)
                if (str_equal(jobs[job].members[i].command, (*each)->name))
                    add_command(&catalog, jobs[job].title, *each);
    for (const struct command *const *each = program->commands; *each; each++) {
        AUTO(drop_memory) char *page = catalog_page(*each);
        if (!page && !(*each)->internal)
            add_command(&catalog, "Other commands", *each);
    }
    return catalog;
}

void drop_catalog(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        free(catalog->groups[i].commands);
    free(catalog->groups);
}

static struct catalog_option *add_option(struct catalog_options *options,
                                         const struct option_spec *spec)
{
    options->items = xreallocarray(options->items, options->count + 1, sizeof *options->items);
    options->items[options->count] = (struct catalog_option){.spec = spec};
    return &options->items[options->count++];
}

static void add_described(struct catalog_options *options, const struct option_spec *spec)
{
    struct catalog_option *option = add_option(options, spec);
    struct text meaning = {0};
    text_add(&meaning, spec->help);
    for (size_t i = 0; spec->choices && spec->choices[i]; i++) {
        if (spec->type == OPTION_CHOICE)
            text_format(&meaning, "%s%s", i ? ", " : ": ", spec->choices[i]);
        strlist_add(&option->choices, spec->choices[i]);
    }
    if (spec->fallback)
        text_format(&meaning, " (default %s)", spec->fallback);
    option->meaning = text_take(&meaning);
}

void catalog_options_add(struct catalog_options *options, const struct option_spec *specs)
{
    for (; specs && specs->name; specs++)
        add_described(options, specs);
}

void catalog_options_add_common(struct catalog_options *options, const struct program *program,
                                const struct command *command)
{
    for (const struct option_spec *spec = program->common; spec->name; spec++) {
        if (str_equal(spec->name, "format")) {
            struct catalog_option *option = add_option(options, spec);
            option->meaning =
                xstrdup(command->csv ? "text (default), json or csv" : "text (default) or json");
            strlist_split(&option->choices, command->csv ? "text json csv" : "text json", " ");
        } else if (command->workspace || !str_ends(spec->name, "dir")) {
            add_described(options, spec);
        }
    }
}

void drop_catalog_options(struct catalog_options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        free(options->items[i].meaning);
        drop_strlist(&options->items[i].choices);
    }
    free(options->items);
}
