#include "report/serve.h"

#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "cli/commands.h"

#define DEFAULT_PORT "9466"
/* A signal may reach another thread, and then it does not cut our sleep short. */
#define NAP_NS (200 * NS_PER_MS)

struct serve_args {
    const char *listen;
    int64_t port, interval_ns;
    struct strlist names;
};

static const struct option_spec serve_options[] = {
    {.name = "listen",
     .value_name = "ADDRESS",
     .fallback = "127.0.0.1",
     .help = "Where to listen: 0.0.0.0 is every address. ADDRESS:PORT also sets the port",
     OPT_TEXT(struct serve_args, listen)},
    {.name = "port",
     .value_name = "N",
     .fallback = DEFAULT_PORT,
     .min = "0",
     .max = "65535",
     .help = "The port; 0 takes any free one",
     OPT_INTEGER(struct serve_args, port)},
    {.name = "allow-host",
     .value_name = "NAMES",
     .help = "Further names that browsers and Prometheus may call this server by",
     OPT_LIST(struct serve_args, names)},
    {.name = "interval",
     .value_name = "TIME",
     .fallback = "5s",
     .min = "100ms",
     .max = "1h",
     .help = "Time between looks for new results",
     OPT_DURATION_NS(struct serve_args, interval_ns)},
    {0},
};

static int read_names(const struct serve_args *args, struct strlist *names, struct error *err)
{
    for (size_t i = 0; i < args->names.count; i++)
        strlist_split(names, args->names.items[i], ",");
    for (size_t i = 0; i < names->count; i++) {
        if (!strpbrk(names->items[i], ":/* "))
            continue;
        error_set(err, ERR_INPUT, "--allow-host: '%s' is not a host's name", names->items[i]);
        return error_hint(err, "give the whole name, with no scheme or port: status.example.org");
    }
    return 0;
}

static int start(const struct serve_args *args, struct server **out, struct error *err)
{
    AUTO(drop_strlist) struct strlist names = {0};
    const char *port_text = NULL;
    AUTO(drop_memory) char *host = authority_split(args->listen, &port_text);
    struct serve_args chosen = *args;
    struct options options = {serve_options, &chosen};
    if (!host || !host[0] || strchr(args->listen, '/')) {
        error_set(err, ERR_INPUT, "--listen: '%s' is not an address", args->listen);
        return error_hint(err, "write it as 127.0.0.1, 0.0.0.0:" DEFAULT_PORT " or [::1]");
    }
    if (port_text && options_set(&options, options_find(&options, "port"), port_text, err) < 0)
        return error_wrap(err, "--listen: its port");
    return read_names(args, &names, err) < 0
               ? -1
               : server_start(host, (unsigned)chosen.port, &names, out, err);
}

static void announce(const struct invocation *call, const struct live_site *site)
{
    const char *url = server_url(site->server);
    AUTO(drop_memory) char *metrics_url = xformat("%smetrics", url);
    if (!server_is_loopback(site->server))
        cli_print(stderr, "warning: whoever can reach this port can read the report: there is no "
                          "password and no TLS\n");
    if (call->format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = json_document();
        json_put_text(answer, "url", url);
        json_put_text(answer, "metrics_url", metrics_url);
        json_put_text(answer, "workspace", site->workspace->root);
        AUTO(drop_memory) char *line = json_canonical(answer);
        printf("%s\n", line);
    } else {
        cli_print(stdout, "Serving %s until Ctrl-C\n  report   %s\n  metrics  %s\n",
                  site->workspace->root, url, metrics_url);
    }
    fflush(stdout);
}

/* A lasting failure is reported once. */
static void follow(struct live_site *site, int64_t interval_ns)
{
    struct error last = {0};
    while (!interrupt_signal()) {
        int64_t due_ns = clock_mono_ns() + interval_ns;
        while (!interrupt_signal() && clock_mono_ns() < due_ns)
            clock_sleep_ns(interval_ns < NAP_NS ? interval_ns : NAP_NS);
        struct error cause = {0};
        int status = interrupt_signal() ? 0 : live_site_tend(site, &cause);
        if (status < 0 && !str_equal(cause.message, last.message))
            cli_report("error: the workspace cannot be shown", &cause);
        if (status > 0 && last.message[0])
            cli_print(stderr, "note: the workspace is shown again\n");
        if (status != 0)
            last = status < 0 ? cause : (struct error){0};
    }
}

static int serve_main(const struct invocation *call, struct error *err)
{
    const struct serve_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_server) struct server *server = NULL;
    interrupt_watch();
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        workspace_open(&workspace, false, err) < 0 || start(args, &server, err) < 0)
        return -1;
    struct live_site site = {.workspace = &workspace, .server = server};
    if (live_site_tend(&site, err) < 0)
        return -1;
    announce(call, &site);
    follow(&site, args->interval_ns);
    return EXIT_FINE;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Serve the report live, and metrics for Prometheus at /metrics",
    .details =
        "It follows new campaigns, and neither changes the workspace nor holds up a writer.\n"
        "It has no password, so it listens on loopback unless --listen says otherwise.\n"
        "From your own computer, reach it with: ssh -L " DEFAULT_PORT ":localhost:" DEFAULT_PORT
        " HOST\n",
    .example = "serve --dir /shared/rackdyno/data --port 8080",
    .options = serve_options,
    .args_size = sizeof(struct serve_args),
    .workspace = true,
    .run = serve_main,
};
