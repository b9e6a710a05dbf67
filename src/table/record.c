#include "table/record.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "table/cell.h"
#include "table/encoding.h"

void drop_record_reader(struct record_reader *reader)
{
    drop_text(&reader->text);
    free(TAKE(reader->cells));
}

static void put(struct text *text, int byte)
{
    char letter = (char)byte;
    if (text->length + 2 < text->capacity)
        text->data[text->length++] = letter;
    else
        text_add_bytes(text, &letter, 1);
}

/* Gives '\n' for every kind of line end. */
static int get(struct record_reader *reader)
{
    int byte = getc_unlocked(reader->file);
    if (byte == '\r') {
        int next = getc_unlocked(reader->file);
        if (next != '\n' && next != EOF)
            ungetc(next, reader->file);
        byte = '\n';
    }
    reader->lines_read += byte == '\n';
    return byte;
}

enum position { BEFORE_CELL, IN_CELL, IN_QUOTES, AFTER_QUOTE };

/* Fills `text` with cells that each end in a NUL. */
static int scan(struct record_reader *reader, struct error *err)
{
    struct text *text = &reader->text;
    enum position position = BEFORE_CELL;
    text->length = 0;
    reader->line = reader->lines_read + 1;
    int byte = get(reader);
    if (byte == EOF)
        return ferror(reader->file) ? error_from_errno(err, errno, "cannot read it") : 0;
    for (; byte != EOF && (byte != '\n' || position == IN_QUOTES); byte = get(reader)) {
        bool blank = byte == ' ' || byte == '\t';
        if (byte == 0 || text->length > RECORD_LIMIT_BYTES) {
            error_set(err, ERR_INPUT, byte ? "the row is over 4 MiB long" : "there is a NUL byte");
            return error_hint(err, byte ? "look for a quote that is never closed"
                                        : "if the file is undamaged text, name its --encoding");
        }
        if (position == IN_QUOTES) {
            if (byte == '"')
                position = AFTER_QUOTE;
            else
                put(text, byte);
        } else if (reader->delimiter == ' ' ? blank && position != BEFORE_CELL
                                            : byte == reader->delimiter) {
            put(text, 0);
            position = BEFORE_CELL;
        } else if (byte == '"' && position != IN_CELL) {
            if (position == AFTER_QUOTE)
                put(text, byte);
            position = IN_QUOTES;
        } else if (!blank || position != BEFORE_CELL) {
            put(text, byte);
            position = IN_CELL;
        }
    }
    put(text, 0);
    if (position != IN_QUOTES)
        return 1;
    error_set(err, ERR_INPUT, "a quote is never closed");
    return error_hint(err, "close it, or write it twice inside a quoted cell");
}

static void split(struct record_reader *reader)
{
    reader->count = reader->width = 0;
    for (char *at = reader->text.data, *next; at < reader->text.data + reader->text.length;
         at = next) {
        next = at + strlen(at) + 1;
        if (reader->count == reader->capacity) {
            reader->capacity = 2 * reader->capacity + 16;
            reader->cells = xreallocarray(reader->cells, reader->capacity, sizeof(char *));
        }
        char *cell = reader->cells[reader->count++] = cell_trim(at);
        if (*cell)
            reader->width = reader->count;
    }
}

int record_next(struct record_reader *reader, struct error *err)
{
    do {
        int status = scan(reader, err);
        if (status <= 0)
            return status;
        status = encoding_repair(&reader->text, err);
        if (status < 0)
            return -1;
        reader->repaired |= status == 1;
        split(reader);
    } while (reader->width == 0 || (reader->width == 1 && str_starts(reader->cells[0], "```")));
    reader->comment = reader->cells[0][0] == '#' && !cell_is_missing(reader->cells[0]);
    return 1;
}
