#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { LONGEST_WORD = 64 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

int error_unknown(struct error *err, const char *what, const char *word,
                  const struct strlist *known)
{
    size_t nearest = SIZE_MAX;
    size_t nearest_distance = strlen(word) / 4 + 2;
    for (size_t i = 0; i < known->count; i++) {
        size_t distance = edit_distance(word, known->items[i]);
        if (distance < nearest_distance) {
            nearest = i;
            nearest_distance = distance;
        }
    }
    error_set(err, ERR_INPUT, "unknown %s '%.100s'", what, word);
    if (nearest < known->count)
        return error_hint(err, "did you mean '%s'?", known->items[nearest]);
    if (known->count == 0)
        return error_hint(err, "there is none to choose from");

    AUTO(drop_text) struct text choices = {0};
    size_t shown = 0;
    while (shown < known->count && choices.length + strlen(known->items[shown]) < 220) {
        text_format(&choices, "%s%s", shown ? ", " : "", known->items[shown]);
        shown++;
    }
    return error_hint(err, "choose from %s%s", text_str(&choices),
                      shown < known->count ? ", ..." : "");
}

int choice_find(const char *what, const char *word, const char *const *choices, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (int i = 0; choices[i]; i++) {
        if (strcmp(word, choices[i]) == 0)
            return i;
        strlist_add(&known, choices[i]);
    }
    return error_unknown(err, what, word, &known);
}
