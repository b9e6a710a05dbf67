#include "governor/api_key.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"

enum { LONGEST_KEY = 16384 };

int api_key_read(const char *path, char **out, struct error *err)
{
    AUTO(drop_text) struct text contents = {0};
    if (file_read(path, LONGEST_KEY, &contents, err) < 0) {
        error_set(err, ERR_INPUT, "--api-key-file: the file %s",
                  err->kind == ERR_UNAVAILABLE ? "does not exist"
                  : err->kind == ERR_DENIED    ? "may not be read"
                                               : "cannot be read, or is too long");
        return error_hint(err, "name a file that holds the key alone");
    }
    AUTO(drop_memory) char *whole = xstrdup(text_str(&contents));
    const char *key = str_trim(whole + (str_starts(whole, "\xef\xbb\xbf") ? 3 : 0));
    bool plain = key[0] && strlen(text_str(&contents)) == contents.length;
    for (const char *letter = key; *letter; letter++)
        plain = plain && isgraph((unsigned char)*letter);
    if (!plain) {
        error_set(err, ERR_INPUT, "--api-key-file: the file does not hold a key");
        return error_hint(err, "write the key alone, as one word of plain text");
    }
    *out = xstrdup(key);
    return 0;
}
