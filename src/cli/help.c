#include "cli/help.h"

#include <string.h>

#include "base/text.h"

enum { HELP_COLUMN = 26, LINE_WIDTH = 100 };

static void print_entry(const char *term, const char *meaning, FILE *out)
{
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, meaning, " ");
    int column = fprintf(out, "  %-*s", HELP_COLUMN - 3, term);
    for (size_t i = 0; i < words.count; i++) {
        if (column + 1 + (int)strlen(words.items[i]) > LINE_WIDTH)
            column = fprintf(out, "\n%*s", HELP_COLUMN - 1, "") - 1;
        column += fprintf(out, " %s", words.items[i]);
    }
    fputc('\n', out);
}

static void print_option(const struct option_spec *spec, FILE *out)
{
    AUTO(drop_memory) char *term =
        xformat("--%s %s", spec->name, spec->value_name ? spec->value_name : "");
    AUTO(drop_text) struct text meaning = {0};
    text_add(&meaning, spec->help);
    for (size_t i = 0; spec->choices && spec->choices[i]; i++)
        text_format(&meaning, "%s%s", i ? ", " : ": ", spec->choices[i]);
    if (spec->fallback)
        text_format(&meaning, " (default %s)", spec->fallback);
    print_entry(term, text_str(&meaning), out);
}

static void print_options(const struct option_spec *specs, FILE *out)
{
    for (; specs && specs->name; specs++)
        print_option(specs, out);
}

void help_print_program(const char *program, const struct command *const *commands, FILE *out)
{
    fprintf(out, "rackdyno, a dynamometer for compute clusters\n\n");
    fprintf(out, "Usage: %s COMMAND [OPTIONS]\n\nCommands:\n", program);
    for (size_t i = 0; commands[i]; i++)
        if (!commands[i]->internal)
            print_entry(commands[i]->name, commands[i]->summary, out);
    fprintf(out, "\nExit status: 0 fine, 1 a finding needs attention, 2 bad usage or input, 3 "
                 "could not finish.\n");
    fprintf(out, "\nExample:\n  %s %s\n\n'%s COMMAND --help' tells more.\n", program,
            commands[0] ? commands[0]->example : "", program);
}

void help_print_command(const char *program, const struct command *command,
                        const struct topic *topic, const struct option_spec *common, FILE *out)
{
    fprintf(out, "%s\n\nUsage: %s %s [OPTIONS]%s%s\n", topic ? topic->summary : command->summary,
            program, command->name, command->operands ? " " : "",
            topic               ? topic->name
            : command->operands ? command->operands
                                : "");
    if (command->details)
        fprintf(out, "\n%s", command->details);
    if (command->topic && !topic) {
        struct topic each;
        fprintf(out, "\n%s (add --help for the options of each):\n", command->operands);
        for (size_t i = 0; command->topic(i, &each); i++)
            print_entry(each.name, each.summary, out);
    }
    fprintf(out, "\nOptions:\n");
    print_options(command->options, out);
    print_options(topic ? topic->options : NULL, out);
    for (; common->name; common++) {
        if (str_equal(common->name, "format"))
            print_entry("--format FORMAT",
                        command->csv ? "text (default), json or csv" : "text (default) or json",
                        out);
        else if (command->workspace || !str_ends(common->name, "dir"))
            print_option(common, out);
    }
    fprintf(out, "\nExample:\n  %s %s\n", program, command->example);
}
