#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

/* An overlong message loses its middle: the place is at its start and the cause at its end. */
static void set_message(struct error *err, const char *message)
{
    size_t length = strlen(message);
    int half = (int)sizeof err->message / 2 - 4;
    if (length < sizeof err->message)
        memcpy(err->message, message, length + 1);
    else
        snprintf(err->message, sizeof err->message, "%.*s ... %.*s", half, message, half,
                 message + length - half);
}

void error_set_(struct error *err, enum error_kind kind, const char *format, ...)
{
    AUTO(drop_text) struct text message = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);
    set_message(err, text_str(&message));
    err->kind = kind;
    err->hint[0] = '\0';
}

void error_from_errno_(struct error *err, int code, const char *format, ...)
{
    AUTO(drop_text) struct text message = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);

    enum error_kind kind = ERR_SYSTEM;
    if (code == EACCES || code == EPERM || code == EROFS)
        kind = ERR_DENIED;
    else if (code == ENOENT || code == ENOTDIR || code == ENODEV)
        kind = ERR_UNAVAILABLE;
    char buffer[128];
    error_set_(err, kind, "%s: %s", text_str(&message), strerror_r(code, buffer, sizeof buffer));
    if (code == ENOSPC || code == EDQUOT)
        error_hint_(err, "free some space on that file system, or raise the quota");
}

void error_wrap_(struct error *err, const char *format, ...)
{
    AUTO(drop_text) struct text message = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);
    text_format(&message, ": %s", err->message);
    set_message(err, text_str(&message));
}

void error_hint_(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->hint, sizeof err->hint, format, args);
    va_end(args);
}

char *error_sentence(const struct error *err)
{
    return xformat("%s%s%s", err->message, err->hint[0] ? "; " : "", err->hint);
}
