#include <ctype.h>
#include <string.h>

#include "cli/catalog.h"
#include "cli/commands.h"

/* The script is a table, made from ours, and this function, which reads the line as
 * read_words() does. '@' stands for the program. A key of the table is a command, with its topic
 * if it has one. It needs neither the bash-completion package nor a run of the program. */
static const char reader[] =
    "_@() {\n"
    "    local cur=${COMP_WORDS[COMP_CWORD]} key='' option='' word i first=0 over='' offer\n"
    "    local options words keys wraps\n"
    "    COMPREPLY=()\n"
    "    _@_table ''\n"
    "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]}\n"
    "        if [[ -n $over ]]; then\n"
    "            ((first)) || first=$i\n"
    "        elif [[ $word == [=:] ]]; then\n"
    "            [[ -n $option ]] || option=value # bash splits words at these\n"
    "        elif [[ -n $option ]]; then\n"
    "            option=''\n"
    "        elif [[ $word == -- ]]; then\n"
    "            over=1\n"
    "        elif [[ $word == -* ]]; then\n"
    "            [[ \" $options\" != *\" $word=\"* ]] || option=$word\n"
    "        elif [[ \" $keys \" == *\" $word \"* ]]; then\n"
    "            key=${key:+$key }$word\n"
    "            _@_table \"$key\"\n"
    "        elif [[ -n $key || $word != help ]]; then\n"
    "            ((first)) || first=$i\n"
    "            over=$wraps keys='' words=''\n"
    "        fi\n"
    "    done\n"
    "    if [[ -z $over && -z $option && $cur == --*=* ]]; then\n"
    "        offer=${cur%%=*}= option=${cur%%=*} cur=${cur#*=}\n"
    "    elif [[ -n $option && $cur == = ]]; then\n"
    "        cur=''\n"
    "    fi\n"
    "    if [[ -n $option ]]; then\n"
    "        [[ \" $options\" == *\" $option=\"* ]] || return 0\n"
    "        word=\" $options\" word=${word#*\" $option=\"} word=${word%% *}\n"
    "        case $word in\n"
    "        /file) compopt -o default 2>/dev/null ;;\n"
    "        /folder) compopt -o dirnames 2>/dev/null ;;\n"
    "        *) mapfile -t COMPREPLY < <(compgen -P \"${offer-}\" -W \"${word//,/ }\" -- \"$cur\") "
    ";;\n"
    "        esac\n"
    "    elif [[ -z $over && $cur == -* ]]; then\n"
    "        read -ra offer <<<\"$options\"\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"${offer[*]%%=*}\" -- \"$cur\")\n"
    "    elif [[ -n $over$wraps && $first == 0 && $cur != */* ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -c -- \"$cur\")\n"
    "    else\n"
    "        [[ -n $over ]] || mapfile -t COMPREPLY < <(compgen -W \"$keys $words\" -- \"$cur\")\n"
    "        [[ -z $key ]] || compopt -o default 2>/dev/null\n"
    "    fi\n"
    "    return 0\n"
    "}\n";

static bool names_a_file(const char *value_name)
{
    static const char *const kinds[] = {"FILE", "PATH", "PLAN", "SITE", "CMD"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strstr(value_name, kinds[i]))
            return true;
    return false;
}

/* "--flag", or "--option=" and then its choices, "/file", "/folder" or nothing. */
static void add_options(struct text *out, const struct catalog_options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        const struct option_spec *spec = options->items[i].spec;
        text_format(out, "%s--%s", i ? " " : "", spec->name);
        if (spec->type == OPTION_FLAG)
            continue;
        AUTO(drop_memory) char *choices = strlist_join(&options->items[i].choices, ",");
        text_format(out, "=%s",
                    choices[0]                           ? choices
                    : strstr(spec->value_name, "FOLDER") ? "/folder"
                    : names_a_file(spec->value_name)     ? "/file"
                                                         : "");
    }
}

/* The next word of each command whose name starts with `prefix`. */
static void add_next_words(struct strlist *words, const struct program *program, const char *prefix)
{
    for (const struct command *const *each = program->commands; *each; each++) {
        if ((*each)->internal || !str_starts((*each)->name, prefix))
            continue;
        const char *rest = (*each)->name + strlen(prefix);
        strlist_adopt(words, xstrndup(rest, strcspn(rest, " ")));
    }
    strlist_sort_unique(words);
}

/* In a usage line such as "list | set NAME VALUE", the words in lower case are meant literally. */
static void add_literal_words(struct strlist *words, const char *operands)
{
    AUTO(drop_strlist) struct strlist all = {0};
    strlist_split(&all, operands ? operands : "", " |[]()");
    for (size_t i = 0; i < all.count; i++)
        if (islower((unsigned char)all.items[i][0]))
            strlist_add(words, all.items[i]);
}

static void add_assignment(struct text *out, const char *variable, const struct strlist *words)
{
    AUTO(drop_memory) char *joined = strlist_join(words, " ");
    text_format(out, " %s=", variable);
    text_add_shell_word(out, joined);
}

static void add_row(struct text *out, const struct program *program, const struct command *command,
                    const struct topic *topic)
{
    AUTO(drop_catalog_options) struct catalog_options options = {0};
    AUTO(drop_text) struct text listed = {0};
    catalog_options_add(&options, command->options);
    catalog_options_add(&options, topic ? topic->options : NULL);
    catalog_options_add_common(&options, program, command);
    add_options(&listed, &options);

    AUTO(drop_strlist) struct strlist keys = {0};
    AUTO(drop_strlist) struct strlist words = {0};
    if (!topic) {
        AUTO(drop_memory) char *prefix = xformat("%s ", command->name);
        add_next_words(&keys, program, prefix);
        struct topic each;
        for (size_t i = 0; command->topic && command->topic(i, &each); i++)
            strlist_add(&keys, each.name);
        add_literal_words(&words, command->operands);
        if (str_equal(command->operands, "[COMMAND]"))
            add_next_words(&words, program, "");
    }
    text_format(out, "    '%s%s%s') options=", command->name, topic ? " " : "",
                topic ? topic->name : "");
    text_add_shell_word(out, text_str(&listed));
    add_assignment(out, "keys", &keys);
    add_assignment(out, "words", &words);
    text_format(out, " wraps='%s' ;;\n", command->wraps ? "1" : "");
}

static void add_table(struct text *out, const struct program *program)
{
    AUTO(drop_strlist) struct strlist names = {0};
    add_next_words(&names, program, "");
    text_add(out, "    case $1 in\n    '') options='--help --version --format=text,json,csv "
                  "--dir=/folder --db-dir=/folder'");
    add_assignment(out, "keys", &names);
    text_add(out, " words='' wraps='' ;;\n");
    for (const struct command *const *each = program->commands; *each; each++) {
        if ((*each)->internal)
            continue;
        add_row(out, program, *each, NULL);
        struct topic topic;
        for (size_t i = 0; (*each)->topic && (*each)->topic(i, &topic); i++)
            add_row(out, program, *each, &topic);
    }
    text_add(out, "    esac\n");
}

static int completion_main(const struct invocation *call, struct error *err)
{
    const struct program *program = call->program;
    if (!str_equal(call->operands.items[0], "bash")) {
        error_set(err, ERR_INPUT, "there is no completion for '%s', only for bash",
                  call->operands.items[0]);
        return error_hint(err, "run '%s completion bash'", program->name);
    }
    if (call->format == FORMAT_JSON)
        return error_set(err, ERR_INPUT, "completion prints a script, not json");
    AUTO(drop_memory) char *function = xstrdup(program->name);
    for (char *dash = function; (dash = strchr(dash, '-'));)
        *dash = '_';

    AUTO(drop_text) struct text script = {0};
    text_format(&script, "# shellcheck shell=bash\n# Made by '%s completion bash'.\n\n",
                program->name);
    text_format(&script, "_%s_table() {\n", function);
    add_table(&script, program);
    text_add(&script, "}\n\n");
    for (const char *letter = reader; *letter; letter++)
        if (*letter == '@')
            text_add(&script, function);
        else
            text_add_bytes(&script, letter, 1);
    text_format(&script, "\ncomplete -F _%s %s\n", function, program->name);
    fputs(text_str(&script), stdout);
    return EXIT_FINE;
}

const struct command completion_command = {
    .name = "completion",
    .summary = "Print a script with which bash completes commands and options",
    .operands = "bash",
    .example = "completion bash > completion.bash && . completion.bash",
    .min_operands = 1,
    .max_operands = 1,
    .run = completion_main,
};
