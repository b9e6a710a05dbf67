/* The node's power from its own BMC: DCMI's Get Power Reading, through the kernel's IPMI device. */
#include <errno.h>
#include <fcntl.h>
#include <linux/ipmi.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "meter/meter.h"

#define ANSWER_LIMIT_NS (900 * NS_PER_MS)

enum { NETFN_GROUP = 0x2c, GET_POWER_READING = 0x02, GROUP_DCMI = 0xdc, SYSTEM_POWER = 0x01 };
/* Places in the reply, which starts with the completion code. */
enum { AT_GROUP = 1, AT_WATTS = 2, AT_STATE = 18, REPLY_BYTES = 19 };
enum { STATE_MEASURING = 0x40 };

struct bmc {
    int fd;
    long serial;
};

static int ipmi_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    static const char *const paths[] = {"dev/ipmi0", "dev/ipmi/0", "dev/ipmidev/0"};
    const struct host *host = request->host;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int fd = openat(host->root_fd, paths[i], O_RDWR | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0) {
            error_from_errno(err, errno, "cannot open '%s/%s'", host->root, paths[i]);
            return error_hint(err,
                              "run as root. Whoever can open it controls the BMC, so for others "
                              "have root write the watts to a file, and use --meter file:PATH");
        }
        struct bmc *bmc = xcalloc(1, sizeof *bmc);
        bmc->fd = fd;
        struct meter *meter = meters_add(out, &ipmi_meter, bmc);
        meter->min_period_ns = meter->max_period_ns = NS_PER_S;
        meter_add_channel(meter, "node", SCOPE_NODE, 0)->refresh_ns = NS_PER_S;
        return 0;
    }
    error_set(err, ERR_UNAVAILABLE, "no '%s/dev/ipmi0'", host->root);
    return error_hint(err, "if there is a BMC, modprobe -a ipmi_si ipmi_devintf");
}

/* Gives the length of the reply. Late replies to earlier requests are skipped. */
static int ask(struct bmc *bmc, unsigned char *reply, unsigned short capacity, struct error *err)
{
    unsigned char question[] = {GROUP_DCMI, SYSTEM_POWER, 0, 0};
    struct ipmi_system_interface_addr to = {.addr_type = IPMI_SYSTEM_INTERFACE_ADDR_TYPE,
                                            .channel = IPMI_BMC_CHANNEL};
    struct ipmi_req request = {.addr = (unsigned char *)&to,
                               .addr_len = sizeof to,
                               .msgid = ++bmc->serial,
                               .msg = {NETFN_GROUP, GET_POWER_READING, sizeof question, question}};
    if (ioctl(bmc->fd, IPMICTL_SEND_COMMAND, &request) < 0)
        return error_from_errno(err, errno, "cannot ask the BMC");
    int64_t deadline_ns = clock_mono_ns() + ANSWER_LIMIT_NS;
    for (int64_t left_ns = ANSWER_LIMIT_NS; left_ns > 0; left_ns = deadline_ns - clock_mono_ns()) {
        if (poll(&(struct pollfd){.fd = bmc->fd, .events = POLLIN}, 1,
                 (int)(left_ns / NS_PER_MS) + 1) <= 0)
            continue;
        struct ipmi_addr from;
        struct ipmi_recv answer = {.addr = (unsigned char *)&from,
                                   .addr_len = sizeof from,
                                   .msg = {.data = reply, .data_len = capacity}};
        if (ioctl(bmc->fd, IPMICTL_RECEIVE_MSG_TRUNC, &answer) < 0 && errno != EMSGSIZE)
            return error_from_errno(err, errno, "cannot read the BMC's answer");
        if (answer.recv_type == IPMI_RESPONSE_RECV_TYPE && answer.msgid == bmc->serial)
            return answer.msg.data_len;
    }
    return error_set(err, ERR_SYSTEM, "the BMC did not answer in time");
}

static int ipmi_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                     struct error *err)
{
    (void)now_mono_ns;
    unsigned char reply[64] = {0};
    int length = ask(meter->state, reply, sizeof reply, err);
    if (length < 0)
        return error_hint(err, "check it with: ipmitool dcmi power reading");
    unsigned power_w = reply[AT_WATTS] | (unsigned)reply[AT_WATTS + 1] << 8;
    if (reply[0])
        error_set(err, ERR_UNAVAILABLE, "the BMC refuses DCMI power readings (code 0x%02x)",
                  reply[0]);
    else if (length < REPLY_BYTES || reply[AT_GROUP] != GROUP_DCMI)
        error_set(err, ERR_SYSTEM, "the BMC's answer is not a DCMI power reading");
    else if (!(reply[AT_STATE] & STATE_MEASURING))
        error_set(err, ERR_SYSTEM, "the BMC says that its power measurement is deactivated");
    else if (power_w == 0 || power_w == UINT16_MAX)
        error_set(err, ERR_SYSTEM, "the BMC reads %u W", power_w);
    else
        out->power_w = power_w;
    if (reading_is_gap(out))
        return error_hint(err, "turn on DCMI power monitoring in the BMC's settings");
    return 0;
}

static void ipmi_close(struct meter *meter)
{
    struct bmc *bmc = meter->state;
    close(bmc->fd);
    free(bmc);
}

const struct meter_ops ipmi_meter = {
    .name = "ipmi",
    .metered = true,
    .whole_node = true,
    .open = ipmi_open,
    .read = ipmi_read,
    .close = ipmi_close,
};
