#include "cli/help.h"

#include <string.h>

#include "cli/catalog.h"

enum { COMMAND_COLUMN = 23, OPTION_COLUMN = 26, LINE_WIDTH = 100 };

static void print_entry(const char *term, const char *meaning, int indent, FILE *out)
{
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, meaning, " ");
    int column = fprintf(out, "  %-*s ", indent - 4, term);
    for (size_t i = 0; i < words.count; i++) {
        if (column + 1 + (int)strlen(words.items[i]) > LINE_WIDTH)
            column = fprintf(out, "\n%*s", indent - 1, "") - 1;
        column += fprintf(out, " %s", words.items[i]);
    }
    fputc('\n', out);
}

void help_print_program(const struct program *program, FILE *out)
{
    AUTO(drop_catalog) struct catalog catalog = catalog_new(program);
    fprintf(out, "rackdyno, a dynamometer for compute clusters\n\n");
    fprintf(out, "Usage: %s COMMAND [OPTIONS]\n", program->name);
    for (size_t i = 0; i < catalog.count; i++) {
        fprintf(out, "\n%s:\n", catalog.groups[i].title);
        for (const struct command **each = catalog.groups[i].commands; *each; each++)
            print_entry((*each)->name, (*each)->summary, COMMAND_COLUMN, out);
    }
    fprintf(out, "\nExit status: 0 fine, 1 a finding needs attention, 2 bad usage or input, 3 "
                 "could not finish.\n");
    fprintf(out, "\nExample:\n  %s %s\n\n'%s COMMAND --help' tells more.\n", program->name,
            program->commands[0] ? program->commands[0]->example : "", program->name);
}

/* Such as "govern simulate" for "govern". */
static void print_relatives(const struct program *program, const struct command *command, FILE *out)
{
    AUTO(drop_memory) char *prefix = xformat("%s ", command->name);
    const char *heading = "\nCommands of their own:\n";
    for (const struct command *const *each = program->commands; *each; each++) {
        if (!str_starts((*each)->name, prefix))
            continue;
        fputs(heading, out);
        heading = "";
        print_entry((*each)->name, (*each)->summary, OPTION_COLUMN, out);
    }
}

void help_print_command(const struct program *program, const struct command *command,
                        const struct topic *topic, FILE *out)
{
    fprintf(out, "%s\n\nUsage: %s %s [OPTIONS]%s%s\n", topic ? topic->summary : command->summary,
            program->name, command->name, command->operands ? " " : "",
            topic               ? topic->name
            : command->operands ? command->operands
                                : "");
    if (command->details)
        fprintf(out, "\n%s", command->details);
    if (command->topic && !topic) {
        struct topic each;
        fprintf(out, "\n%s (add --help for the options of each):\n", command->operands);
        for (size_t i = 0; command->topic(i, &each); i++)
            print_entry(each.name, each.summary, OPTION_COLUMN, out);
    }
    print_relatives(program, command, out);

    AUTO(drop_catalog_options) struct catalog_options options = {0};
    catalog_options_add(&options, command->options);
    catalog_options_add(&options, topic ? topic->options : NULL);
    catalog_options_add_common(&options, program, command);
    fprintf(out, "\nOptions:\n");
    for (size_t i = 0; i < options.count; i++) {
        const struct option_spec *spec = options.items[i].spec;
        AUTO(drop_memory) char *term = xformat("--%s%s%s", spec->name, spec->value_name ? " " : "",
                                               spec->value_name ? spec->value_name : "");
        print_entry(term, options.items[i].meaning, OPTION_COLUMN, out);
    }
    fprintf(out, "\nExample:\n  %s %s\n", program->name, command->example);
    AUTO(drop_memory) char *page = catalog_page(command);
    if (page)
        fprintf(out, "\nThe manual has more, in %s.\n", page);
}
