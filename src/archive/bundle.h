/* A bundle is a .tar.zst that tar can unpack, and in which one file can be found without unpacking
 * the rest. It is cut into zstd frames of whole members, each with a checksum. Members are in two
 * sections, each ordered by strcmp(), and a last frame that zstd skips says where each frame
 * starts.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The files that are often read together come first. */
enum bundle_section { BUNDLE_FRONT, BUNDLE_BACK };

struct bundle_frame {
    int64_t offset, length;
    enum bundle_section section;
    char *first_name;
};

/* Starts as {0}. */
struct bundle {
    char *path;
    FILE *file;
    struct bundle_frame *frames;
    size_t count;
};

/* ERR_UNAVAILABLE if it is missing, ERR_NEWER if a later release wrote it. */
MUST_CHECK int bundle_open(const char *path, struct bundle *out, struct error *err);
void drop_bundle(struct bundle *bundle);
/* Whether the frame may hold a name from `low` to `high`. */
bool bundle_frame_spans(const struct bundle *bundle, size_t frame, const char *low,
                        const char *high);
/* Adds the bytes of the last frame, which lists the others. */
void bundle_add_index(const struct bundle_frame *frames, size_t count, struct text *out);

/* Valid during a visit. */
struct bundle_member {
    const char *name;
    const char *link; /* what a symbolic link holds, else NULL */
    bool is_folder;
    int64_t size_bytes;
    struct archive *source;
};

typedef int bundle_visitor(const struct bundle_member *member, void *context, struct error *err);
/* Visits each member of a frame. What was read is known to be sound only once this returns 0. */
MUST_CHECK int bundle_visit(const struct bundle *bundle, size_t frame, bundle_visitor *visit,
                            void *context, struct error *err);
/* Reads on in the member. Gives the number of bytes, which is 0 at its end, or -1. */
MUST_CHECK ssize_t bundle_read(const struct bundle_member *member, char *buffer, size_t size,
                               struct error *err);
