#include "job/shell_facts.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "device/state.h"

/* The working folder, $LOADEDMODULES, then a line for each word that the shell could run. */
#define FACTS_FILE "shell-facts.txt"

enum { MOST_WORDS = 32, MOST_PROGRAMS = 8 };

/* Whether the word is safe inside double quotes: a path, perhaps with $NAME or ${NAME} in it. */
static bool may_name_a_program(const char *word)
{
    static const char name[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    if (word[0] == '-')
        return false;
    for (const char *at = word; *at; at++) {
        if (str_starts(at, "${")) {
            size_t length = strspn(at + 2, name);
            if (length == 0 || isdigit((unsigned char)at[2]) || at[2 + length] != '}')
                return false;
            at += 2 + length;
        } else if (!strchr(name, *at) && !strchr("$./+-", *at)) {
            return false;
        }
    }
    return true;
}

void shell_facts_add_script(const struct attempt *attempt, struct text *script)
{
    AUTO(drop_memory) char *path = path_join(attempt->folder, FACTS_FILE);
    AUTO(drop_strlist) struct strlist words = {0};
    if (attempt->run.benchmark->command)
        strlist_split(&words, attempt->run.benchmark->command, " \t\n;|&()<>'\"`");
    text_add(script, "(set +eux; printf '%s\\n' \"$PWD\" \"=$LOADEDMODULES\"; command -v -- true");
    for (size_t i = 0, added = 0; i < words.count && added < MOST_WORDS; i++) {
        if (may_name_a_program(words.items[i])) {
            text_format(script, " \"%s\"", words.items[i]);
            added++;
        }
    }
    text_add(script, ") >");
    text_add_shell_word(script, path);
    text_add(script, " 2>/dev/null || true\n");
}

void shell_facts_collect(const struct attempt *attempt, json_t *state)
{
    struct error ignored;
    AUTO(drop_memory) char *path = path_join(attempt->folder, FACTS_FILE);
    AUTO(drop_text) struct text facts = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    AUTO(drop_strlist) struct strlist programs = {0};
    if (file_read(path, MIB, &facts, &ignored) == 0)
        strlist_split(&lines, text_str(&facts), "\n");
    unlink(path);
    if (lines.count < 2 || lines.items[1][0] != '=')
        return;
    state_add_modules(state, lines.items[1] + 1);
    if (attempt->run.benchmark->probe)
        strlist_adopt(&programs, path_beside_program("rackdyno-node"));
    /* Built-in commands and functions are printed without a slash. */
    for (size_t i = 2; i < lines.count && programs.count < MOST_PROGRAMS; i++) {
        AUTO(drop_memory) char *program = path_join(lines.items[0], lines.items[i]);
        if (strchr(lines.items[i], '/') && access(program, X_OK) == 0 && !folder_exists(program))
            strlist_add_new(&programs, program);
    }
    for (size_t i = 0; i < programs.count; i++)
        state_add_program(state, programs.items[i]);
}
