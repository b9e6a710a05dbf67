/* libcurl, loaded when it is first wanted, so that a program that makes no request needs none. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"

/* Our name for each call, and libcurl's. A line here is all that another call needs. Keep to what
 * libcurl 7.61 has, which is Enterprise Linux 8's. */
#define CURL_LIBRARY_CALLS(CALL)                                                                   \
    CALL(global_init, curl_global_init)                                                            \
    CALL(easy_init, curl_easy_init)                                                                \
    CALL(easy_setopt, curl_easy_setopt)                                                            \
    CALL(easy_perform, curl_easy_perform)                                                          \
    CALL(easy_getinfo, curl_easy_getinfo)                                                          \
    CALL(easy_strerror, curl_easy_strerror)                                                        \
    CALL(easy_cleanup, curl_easy_cleanup)                                                          \
    CALL(multi_init, curl_multi_init)                                                              \
    CALL(multi_setopt, curl_multi_setopt)                                                          \
    CALL(multi_add_handle, curl_multi_add_handle)                                                  \
    CALL(multi_remove_handle, curl_multi_remove_handle)                                            \
    CALL(multi_socket_action, curl_multi_socket_action)                                            \
    CALL(multi_info_read, curl_multi_info_read)                                                    \
    CALL(multi_cleanup, curl_multi_cleanup)                                                        \
    CALL(slist_append, curl_slist_append)                                                          \
    CALL(slist_free_all, curl_slist_free_all)

#define CURL_LIBRARY_MEMBER(member, symbol) __typeof__(symbol) *member;
struct curl_library {
    CURL_LIBRARY_CALLS(CURL_LIBRARY_MEMBER)
};

/* Any thread may call it, and the table lasts as long as the process. ERR_UNAVAILABLE if libcurl is
 * not installed. */
MUST_CHECK int curl_library_load(const struct curl_library **out, struct error *err);
