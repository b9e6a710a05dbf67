/* The IPMI back end: a BMC's DCMI power reading, or sensors that the site file names. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "site/address.h"
#include "site/ipmi_reply.h"
#include "site/poller.h"

/* FreeIPMI comes first: it starts faster, and keeps the user off its command line. */
static const struct ipmi_client *const clients[] = {&freeipmi_client, &ipmitool_client};

struct ipmi_config {
    char *host;
    int64_t port;
    const struct ipmi_client *client; /* NULL for whichever is installed */
    struct strlist sensors;           /* empty for DCMI */
    struct ipmi_terms terms;          /* as they last worked */
};

struct ipmi_session {
    const struct ipmi_config *config;
    struct ipmi_link link;
    int sensors_fd;
    struct strlist keys;
};

static void *read_config(struct fields *fields, const char *folder)
{
    static const char *const privileges[] = {"user", "operator", "admin", NULL};
    const char *const client_names[] = {clients[0]->name, clients[1]->name, NULL};
    (void)folder;
    struct ipmi_config *config = xcalloc(1, sizeof *config);
    int64_t cipher_suite = 0;
    config->port = 623;
    address_read(fields, &config->host, &config->port);
    field_texts(fields, "sensors", &config->sensors);
    /* Suite 0 has no authentication at all. */
    field_integer(fields, "cipher_suite", 1, 17, &cipher_suite);
    int client = field_choice(fields, "client", client_names, -1);
    int privilege = field_choice(fields, "privilege", privileges, -1);
    config->client = client < 0 ? NULL : clients[client];
    config->terms = (struct ipmi_terms){
        .privilege = privilege < 0 ? IPMI_USER : (enum ipmi_privilege)privilege,
        .privilege_fixed = privilege >= 0,
        .cipher_suite = cipher_suite ? cipher_suite : 3,
        .cipher_suite_fixed = cipher_suite != 0,
    };

    for (size_t i = 0; i < config->sensors.count; i++)
        for (size_t j = 0; j < i; j++)
            if (str_equal(config->sensors.items[i], config->sensors.items[j]))
                field_fail(fields, "sensors", NULL, "would add '%s' twice",
                           config->sensors.items[i]);
    return config;
}

static void drop_config(void *data)
{
    struct ipmi_config *config = data;
    if (!config)
        return;
    free(config->host);
    drop_strlist(&config->sensors);
    free(config);
}

static int check_part(const void *config, const char *part, struct error *err)
{
    (void)config;
    error_set(err, ERR_INPUT, "an IPMI meter has no part '%s'", part);
    return error_hint(err, "name the meter alone");
}

static const struct ipmi_client *choose_client(const struct ipmi_config *config)
{
    for (size_t i = 0; !config->client && i < COUNT_OF(clients); i++) {
        AUTO(drop_memory) char *program = ipmi_find_program(clients[i]->dcmi_program);
        if (program)
            return clients[i];
    }
    return config->client ? config->client : clients[0];
}

static void drop_folder(char **folder)
{
    file_remove(*folder);
    free(*folder);
}

/* The description takes a BMC many seconds to give, so it is fetched once and kept in memory. */
static int find_sensors(struct ipmi_session *session, struct error *err)
{
    const char *temporary = env_get("TMPDIR") ? env_get("TMPDIR") : "/tmp";
    AUTO(drop_memory) char *pattern = path_join(temporary, "rackdyno-ipmi-XXXXXX");
    if (!mkdtemp(pattern))
        return error_from_errno(err, errno, "cannot make a folder in '%s'", temporary);
    AUTO(drop_folder) char *folder = TAKE(pattern);
    AUTO(drop_memory) char *path = path_join(folder, "sensors");
    AUTO(drop_text) struct text ignored = {0};
    AUTO(drop_text) struct text list = {0};
    AUTO(drop_text) struct text description = {0};
    const struct ipmi_link *link = &session->link;
    struct ipmi_job save = {IPMI_SAVE_SENSORS, .sensors_path = path};
    struct ipmi_job show = {IPMI_LIST_SENSORS, .sensors_path = path};
    if (ipmi_run(link, &save, &ignored, err) < 0 || ipmi_run(link, &show, &list, err) < 0 ||
        ipmi_sensor_keys(link->client, text_str(&list), &session->config->sensors, &session->keys,
                         err) < 0 ||
        file_read(path, 4 * MIB, &description, err) < 0)
        return -1;
    session->sensors_fd = memfd_create("ipmi-sensors", MFD_CLOEXEC);
    if (session->sensors_fd < 0)
        return error_from_errno(err, errno, "cannot keep the BMC's list of sensors");
    return fd_write_all(session->sensors_fd, description.data, description.length, err);
}

static void close_session(void *data)
{
    struct ipmi_session *session = data;
    if (!session)
        return;
    drop_fd(&session->sensors_fd);
    drop_strlist(&session->keys);
    free(session);
}

/* Each run of a client logs in by itself, so for DCMI there is nothing to do before the poll. */
static int open_session(const struct site_meter *meter, const struct credentials *credentials,
                        void **out, struct error *err)
{
    struct ipmi_config *config = meter->config;
    struct ipmi_session *session = xcalloc(1, sizeof *session);
    session->config = config;
    session->sensors_fd = -1;
    session->link = (struct ipmi_link){.client = choose_client(config),
                                       .host = config->host,
                                       .port = config->port,
                                       .terms = &config->terms,
                                       .credentials = credentials,
                                       .timeout_ns = meter->timeout_ns};
    if (config->sensors.count && find_sensors(session, err) < 0) {
        close_session(session);
        return -1;
    }
    *out = session;
    return 0;
}

static int poll_session(void *data, const struct poll_sink *sink, struct error *err)
{
    struct ipmi_session *session = data;
    const struct ipmi_client *client = session->link.client;
    const struct strlist *sensors = &session->config->sensors;
    struct ipmi_job job = {.task = IPMI_READ_DCMI};
    if (sensors->count)
        job = (struct ipmi_job){IPMI_READ_SENSORS, IPMI_SENSORS_PATH, session->sensors_fd,
                                &session->keys};
    AUTO(drop_text) struct text output = {0};
    if (ipmi_run(&session->link, &job, &output, err) < 0)
        return -1;
    struct site_reading reading = {.utc_ns = clock_utc_ns(), .kind = READING_POWER_W};
    if ((sensors->count ? ipmi_sensor_power(client, text_str(&output), sensors, &reading.value, err)
                        : ipmi_dcmi_power(client, text_str(&output), &reading.value, err)) < 0)
        return -1;
    reading.resolution = sensors->count ? 0 : 1;
    sink->take(sink->context, NULL, &reading);
    return 0;
}

const struct poller_ops ipmi_poller = {
    .name = "ipmi",
    .interval_ns = 10 * NS_PER_S,
    .read_config = read_config,
    .drop_config = drop_config,
    .open = open_session,
    .poll = poll_session,
    .close = close_session,
    .check_part = check_part,
};
