#include "report/page.h"

#include <string.h>

#include "base/hash.h"
#include "report/page_assets.h"

/* Nothing but a '<' can end a script element, and JSON has those only inside strings. */
static int add_escaped(const char *bytes, size_t length, void *html)
{
    for (const char *sign; (sign = memchr(bytes, '<', length)); bytes = sign + 1) {
        text_add_bytes(html, bytes, (size_t)(sign - bytes));
        text_add(html, "\\u003c");
        length -= (size_t)(sign - bytes) + 1;
    }
    text_add_bytes(html, bytes, length);
    return 0;
}

void page_add(const json_t *data, struct text *html)
{
    /* Only scripts that carry it may run. It is drawn last, so no name in the data holds it. */
    AUTO(drop_memory) char *nonce =
        xformat("%s%s", hash_hex(random_fresh(), 16).text, hash_hex(random_fresh(), 16).text);
    text_format(html,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                "script-src 'nonce-%s'; style-src 'unsafe-inline'; img-src data:; "
                "base-uri 'none'; form-action 'none'%s\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<title>rackdyno</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>\n",
                nonce, json_get_text(data, "live") ? "; connect-src 'self'" : "");
    for (const char *const *style = page_styles; *style; style++)
        text_add(html, *style);
    text_add(html, "</style>\n</head>\n<body>\n<noscript><main><h1>rackdyno</h1>"
                   "<p>This report needs JavaScript. Save it, and open it in a web browser.</p>"
                   "</main></noscript>\n<script type=\"application/json\" id=\"data\">");
    json_dump_callback(data, add_escaped, html, JSON_COMPACT | JSON_REAL_PRECISION(15));
    text_add(html, "</script>\n");
    for (const char *const *script = page_scripts; *script; script++)
        text_format(html, "<script nonce=\"%s\">\n%s</script>\n", nonce, *script);
    text_add(html, "</body>\n</html>\n");
}
