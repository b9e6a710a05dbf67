#include "base/curl_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#define SYMBOL(member, symbol) {#symbol, offsetof(struct curl_library, member)},

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {CURL_LIBRARY_CALLS(SYMBOL)};

static struct {
    struct curl_library calls;
    int result;
    struct error error;
} loaded;

static int load(struct curl_library *calls, struct error *err)
{
    /* Debian gives the build with GnuTLS a name of its own. */
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        error_set(err, ERR_UNAVAILABLE, "cannot load libcurl.so.4, which HTTP needs");
        return error_hint(err, "install the package libcurl4 or libcurl");
    }
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address) {
            error_set(err, ERR_UNAVAILABLE, "libcurl has no %s", symbols[i].name);
            return error_hint(err, "install libcurl 7.61 or newer");
        }
        memcpy((char *)calls + symbols[i].offset, &address, sizeof address);
    }
    CURLcode code = calls->global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return error_set(err, ERR_SYSTEM, "cannot start libcurl: %s", calls->easy_strerror(code));
    return 0;
}

static void load_once(void)
{
    loaded.result = load(&loaded.calls, &loaded.error);
}

int curl_library_load(const struct curl_library **out, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (loaded.result < 0) {
        *err = loaded.error;
        return -1;
    }
    *out = &loaded.calls;
    return 0;
}
