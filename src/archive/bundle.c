#include "archive/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"

/* The index is an entry "OFFSET LENGTH SECTION NAME\0" for each frame, and then this trailer: the
 * format version, and the length and the hash of the entries. */
#define TRAILER_MARK "rackdyno"
enum { FIELD_DIGITS = 16, TRAILER_BYTES = sizeof TRAILER_MARK - 1 + FIELD_DIGITS * 3UL };
#define SKIPPABLE_FRAME_MAGIC UINT32_C(0x184d2a50)
#define LARGEST_INDEX_BYTES (256 * MIB)

static void add_little_endian(struct text *out, uint32_t value)
{
    for (int shift = 0; shift < 32; shift += 8)
        text_add_bytes(out, &(char){(char)(value >> shift & 0xff)}, 1);
}

void bundle_add_index(const struct bundle_frame *frames, size_t count, struct text *out)
{
    AUTO(drop_text) struct text entries = {0};
    for (size_t i = 0; i < count; i++) {
        text_format(&entries, "%" PRId64 " %" PRId64 " %d %s", frames[i].offset, frames[i].length,
                    (int)frames[i].section, frames[i].first_name);
        text_add_bytes(&entries, "", 1);
    }
    add_little_endian(out, SKIPPABLE_FRAME_MAGIC);
    add_little_endian(out, (uint32_t)(entries.length + TRAILER_BYTES));
    text_add_bytes(out, text_str(&entries), entries.length);
    text_format(out, TRAILER_MARK "%016x%016zx%016" PRIx64, FORMAT_VERSION, entries.length,
                hash_bytes(HASH_START, text_str(&entries), entries.length));
}

static int damaged(const struct bundle *bundle, const char *cause, struct error *err)
{
    AUTO(drop_memory) char *copy = xstrdup(cause ? cause : "it cannot be unpacked");
    error_set(err, ERR_INPUT, "the archive '%s' is damaged: %s", bundle->path, copy);
    return error_hint(err, "restore it from a backup, or save what is left with 'tar -xf'");
}

static bool read_at(const struct bundle *bundle, char *buffer, size_t length, int64_t offset)
{
    return offset >= 0 && pread(fileno(bundle->file), buffer, length, offset) == (ssize_t)length;
}

static uint64_t trailer_field(const char *trailer, size_t index)
{
    char digits[FIELD_DIGITS + 1] = "";
    memcpy(digits, trailer + strlen(TRAILER_MARK) + index * FIELD_DIGITS, FIELD_DIGITS);
    return strtoull(digits, NULL, 16);
}

static bool add_frame(struct bundle *bundle, char *entry, int64_t file_bytes)
{
    int64_t offset = strtoll(entry, &entry, 10);
    int64_t length = strtoll(entry, &entry, 10);
    int64_t section = strtoll(entry, &entry, 10);
    if (offset < 0 || length <= 0 || length > file_bytes - offset || entry[0] != ' ' ||
        (section != BUNDLE_FRONT && section != BUNDLE_BACK))
        return false;
    *APPEND(bundle->frames, bundle->count) =
        (struct bundle_frame){offset, length, (enum bundle_section)section, xstrdup(entry + 1)};
    return true;
}

int bundle_open(const char *path, struct bundle *out, struct error *err)
{
    struct stat info;
    char trailer[TRAILER_BYTES];
    out->path = xstrdup(path);
    out->file = fopen(path, "re");
    if (!out->file || fstat(fileno(out->file), &info) < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    int64_t end = info.st_size - TRAILER_BYTES;
    if (!read_at(out, trailer, sizeof trailer, end) ||
        memcmp(trailer, TRAILER_MARK, strlen(TRAILER_MARK)) != 0)
        return damaged(out, "it does not end with an index", err);
    if (format_version_check((int64_t)(trailer_field(trailer, 0) & INT64_MAX), err) < 0)
        return error_wrap(err, "%s", path);
    size_t length = trailer_field(trailer, 1);
    if (length > LARGEST_INDEX_BYTES)
        return damaged(out, "its index is too long", err);
    AUTO(drop_memory) char *entries = xcalloc(length + 1, 1);
    bool sound = read_at(out, entries, length, end - (int64_t)length) &&
                 hash_bytes(HASH_START, entries, length) == trailer_field(trailer, 2);
    for (char *entry = entries; sound && entry < entries + length; entry += strlen(entry) + 1)
        sound = add_frame(out, entry, end);
    return sound ? 0 : damaged(out, "its index has changed", err);
}

void drop_bundle(struct bundle *bundle)
{
    if (bundle->file)
        fclose(bundle->file);
    for (size_t i = 0; i < bundle->count; i++)
        free(bundle->frames[i].first_name);
    free(bundle->frames);
    free(bundle->path);
    *bundle = (struct bundle){0};
}

bool bundle_frame_spans(const struct bundle *bundle, size_t frame, const char *low,
                        const char *high)
{
    const struct bundle_frame *own = &bundle->frames[frame];
    bool is_last = frame + 1 == bundle->count || own[1].section != own->section;
    return strcmp(own->first_name, high) <= 0 && (is_last || strcmp(own[1].first_name, low) > 0);
}

/* The part of a frame that libarchive has not been given yet. */
struct feed {
    const struct bundle *bundle;
    int64_t offset, left;
    char buffer[65536];
};

static la_ssize_t feed_more(struct archive *source, void *context, const void **bytes)
{
    struct feed *feed = context;
    size_t length = sizeof feed->buffer;
    if (feed->left < (int64_t)length)
        length = (size_t)feed->left;
    if (!read_at(feed->bundle, feed->buffer, length, feed->offset)) {
        archive_set_error(source, EIO, "it cannot be read");
        return ARCHIVE_FATAL;
    }
    feed->offset += (int64_t)length;
    feed->left -= (int64_t)length;
    *bytes = feed->buffer;
    return (la_ssize_t)length;
}

static void drop_source(struct archive **source)
{
    archive_read_free(*source);
}

int bundle_visit(const struct bundle *bundle, size_t frame, bundle_visitor *visit, void *context,
                 struct error *err)
{
    struct feed feed = {bundle, bundle->frames[frame].offset, bundle->frames[frame].length, ""};
    AUTO(drop_source) struct archive *source = archive_read_new();
    archive_read_support_filter_zstd(source);
    archive_read_support_format_tar(source);
    /* So that it reads on to the checksum, whatever the frame holds. */
    archive_read_set_format_option(source, "tar", "read_concatenated_archives", "1");
    int status = archive_read_open(source, &feed, NULL, feed_more, NULL);
    struct archive_entry *entry;
    while (status == ARCHIVE_OK &&
           (status = archive_read_next_header(source, &entry)) == ARCHIVE_OK) {
        const char *spelt = archive_entry_pathname(entry);
        if (!spelt)
            return damaged(bundle, "a member has no name", err);
        AUTO(drop_memory) char *name = xstrndup(spelt, strlen(spelt) - str_ends(spelt, "/"));
        struct bundle_member member = {name, archive_entry_symlink(entry),
                                       archive_entry_filetype(entry) == AE_IFDIR,
                                       archive_entry_size(entry), source};
        if (visit(&member, context, err) < 0)
            return archive_errno(source) ? damaged(bundle, archive_error_string(source), err) : -1;
    }
    return status == ARCHIVE_EOF ? 0 : damaged(bundle, archive_error_string(source), err);
}

ssize_t bundle_read(const struct bundle_member *member, char *buffer, size_t size,
                    struct error *err)
{
    ssize_t count = archive_read_data(member->source, buffer, size);
    return count < 0 ? error_set(err, ERR_INPUT, "cannot unpack '%s'", member->name) : count;
}
