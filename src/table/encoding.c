#include "table/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#define ENCODING_HINT "name its encoding with --encoding"

const char *encoding_detect(const unsigned char start[4])
{
    if (memcmp(start, "\xff\xfe\0\0", 4) == 0)
        return "UTF-32LE";
    if (memcmp(start, "\xff\xfe", 2) == 0 || (start[0] && !start[1] && start[2] && !start[3]))
        return "UTF-16LE";
    if (memcmp(start, "\xfe\xff", 2) == 0 || (!start[0] && start[1] && !start[2] && start[3]))
        return "UTF-16BE";
    return NULL;
}

static int open_converter(const char *encoding, iconv_t *out, struct error *err)
{
    *out = iconv_open("UTF-8", encoding);
    if ((intptr_t)*out != -1)
        return 0;
    error_set(err, ERR_INPUT, "unknown encoding '%s'", encoding);
    return error_hint(err, "'iconv -l' lists those that --encoding takes");
}

static int convert_stream(iconv_t converter, FILE *from, FILE *to, const char *encoding,
                          struct error *err)
{
    char input[4096], output[4 * sizeof input];
    size_t left = 0, got;
    while ((got = fread(input + left, 1, sizeof input - left, from)) > 0) {
        char *source = input, *goal = output;
        size_t room = sizeof output;
        left += got;
        if (iconv(converter, &source, &left, &goal, &room) == SIZE_MAX && errno == EILSEQ)
            break;
        fwrite(output, 1, sizeof output - room, to);
        memmove(input, source, left);
    }
    if (ferror(from) || ferror(to) || fflush(to) != 0 || fseek(to, 0, SEEK_SET) != 0)
        return error_from_errno(err, errno, "cannot convert it from %s", encoding);
    if (left == 0)
        return 0;
    error_set(err, ERR_INPUT, "it is not valid %s text", encoding);
    return error_hint(err, ENCODING_HINT);
}

int encoding_convert_file(FILE **file, const char *encoding, struct error *err)
{
    iconv_t converter;
    if (open_converter(encoding, &converter, err) < 0)
        return -1;
    FILE *converted = tmpfile();
    int status = converted ? convert_stream(converter, *file, converted, encoding, err)
                           : error_from_errno(err, errno, "cannot make a temporary file");
    iconv_close(converter);
    fclose(*file);
    *file = converted;
    return status;
}

static bool is_utf8(const struct text *text)
{
    for (size_t at = 0, length; at < text->length; at += length) {
        length = (unsigned char)text->data[at] < 0x80
                     ? 1
                     : utf8_length(text->data + at, text->length - at);
        if (length == 0)
            return false;
    }
    return true;
}

int encoding_repair(struct text *text, struct error *err)
{
    iconv_t converter;
    if (is_utf8(text))
        return 0;
    if (open_converter("WINDOWS-1252", &converter, err) < 0)
        return -1;
    size_t left = text->length, room = 3 * text->length;
    AUTO(drop_memory) char *output = xcalloc(room, 1);
    char *source = text->data, *goal = output;
    size_t outcome = iconv(converter, &source, &left, &goal, &room);
    iconv_close(converter);
    if (outcome == SIZE_MAX) {
        error_set(err, ERR_INPUT, "the text is neither UTF-8 nor Windows-1252");
        return error_hint(err, ENCODING_HINT);
    }
    text->length = 0;
    text_add_bytes(text, output, (size_t)(goal - output));
    return 1;
}
