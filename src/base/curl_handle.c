#include "base/curl_handle.h"

#include <sys/socket.h>
#include <unistd.h>

/* libcurl's own sockets would pass to every program that another thread starts. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)context;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* The system's libcurl knows where the system keeps its authorities. One that we carry does not. */
static const char *authorities_for_carried_curl(void)
{
#ifdef RACKDYNO_CARRIES_CURL
    static const char *const places[] = {"/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/certs/ca-certificates.crt",
                                         "/etc/ssl/ca-bundle.pem"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], R_OK) == 0)
            return places[i];
#endif
    return NULL;
}

CURL *curl_handle_new(const struct curl_library *curl, const struct http_server *server)
{
    CURL *handle = curl->easy_init();
    if (!handle)
        return NULL;
    curl->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(handle, CURLOPT_USERAGENT, "rackdyno/" RACKDYNO_VERSION);
    curl->easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl->easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, server->skip_tls_verification ? 0L : 1L);
    curl->easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, server->skip_tls_verification ? 0L : 2L);
    const char *ca_file = server->ca_file;
    if (!ca_file && !server->skip_tls_verification)
        ca_file = authorities_for_carried_curl();
    /* Without verification, this spares each client its copy of the system's authorities. */
    if (ca_file || server->skip_tls_verification)
        curl->easy_setopt(handle, CURLOPT_CAINFO, ca_file);
    if (ca_file || server->skip_tls_verification || server->ca_bundle_only)
        curl->easy_setopt(handle, CURLOPT_CAPATH, (char *)NULL);
    if (!server->use_proxy)
        curl->easy_setopt(handle, CURLOPT_PROXY, "");
    return handle;
}

sigset_t sigpipe_hold(void)
{
    sigset_t only;
    sigset_t before;
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only, &before);
    return before;
}

void sigpipe_release(const sigset_t *before)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    sigtimedwait(&only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, before, NULL);
}
