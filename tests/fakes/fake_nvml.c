/* A stand-in for libnvidia-ml.so.1, for $RACKDYNO_NVML.
 *
 * GPU k, counted in PCI order, is at 0000:<0x1a + 0x10 k>:00.0 and has the UUID GPU-<node>-<k>,
 * where <node> is $SLURMD_NODENAME or "local". A LIST is of such k, with commas. VALUES has one
 * item for each GPU, and its last item stands for the rest. Times count from the nvmlInit that
 * found the library shut down. Each variable starts with FAKE_NVML_:
 *
 *   GPUS=4              how many there are, at most 14
 *   REVERSED=1          NVML's indices run against PCI order
 *   CGROUP=LIST         only these are counted, renumbered from 0
 *   DENIED=LIST         these are counted, but their handles are refused
 *   MODEL=VALUES        default NVIDIA A100-SXM4-40GB
 *   WATTS=VALUES        default 250
 *   COUNTER_WATTS=VALUES  the energy counter's rate, if it is to disagree with WATTS
 *   MODULE_WATTS=VALUES it is part of a Grace Hopper module, which the counter then covers
 *   CLOCK_MHZ=VALUES    default 1410
 *   TEMP_C=VALUES       default 60
 *   MEMORY_WATTS=VALUES the memory's power; absent if unset
 *   DRIVER=TEXT         default 550.54.15
 *   VBIOS=VALUES        default 92.00.45.00.03
 *   LIMIT_WATTS=VALUES  the power limit at first; by default the card's own
 *   APP_CLOCK_MHZ=VALUES  the SM's application clock, default 1095
 *   NO_ECC=LIST         these have ECC switched off, and no ECC counters
 *   PCIE_GEN=VALUES     the link's generation now, default 4
 *   PCIE_WIDTH=VALUES   default 16
 *   ECC_CORRECTED, ECC_UNCORRECTED, REMAPS_CORRECTED, REMAPS_UNCORRECTED, REMAP_FAILED,
 *   PCIE_REPLAYS, NVLINK_CRC, NVLINK_REPLAYS, NVLINK_RECOVERIES=VALUES   error counts, default 0
 *   ERRORS_FILE=PATH    those counts are multiplied by this file's size: 0 while it is missing
 *   PER_LINK=LIST       these have no NVLink totals, but two links that each give the count
 *   NO_COUNTER=LIST     these have no energy counter
 *   NO_POWER=LIST       these have no power reading
 *   NO_INSTANT=LIST     these have no instant power field
 *   MIG=LIST            these have the instances MIG-<node>-<k>-0 and -1, and no clock
 *   RESET=LIST          these counters restart from zero, at AFTER_MS
 *   LOST=LIST           calls on these fail, from AFTER_MS
 *   HANG=LIST           calls on these never return, from AFTER_MS
 *   AFTER_MS=0          when those three faults begin
 *   FAIL_CALL=N         the Nth call fails, counting from 1
 *   HANG_CALL=N         the Nth call never returns
 *   INIT_STATUS=N       what nvmlInit returns
 *
 * nvml_controls.h has those for clocks and power limits, and nvml_activity.h those for what a GPU
 * is doing. A variable whose name ends in _<node>, such as FAKE_NVML_WATTS_n7, takes the place of
 * the plain one on that node.
 */
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "device/nvml.h"

#define DECLARE(member, symbol, ...) unsigned symbol(__VA_ARGS__);
NV_REQUIRED_CALLS(DECLARE)
NV_OPTIONAL_CALLS(DECLARE)

enum { GPU_LIMIT = 14, INSTANCES = 2 };

struct nvmlDevice_st {
    char unused;
};

/* Each GPU, followed by its instances. */
static struct nvmlDevice_st handles[GPU_LIMIT * (1 + INSTANCES)];
static atomic_int users;
static atomic_long calls;
static _Atomic double started_s;

static int place_of(nv_device device)
{
    return (int)(device - handles) / (1 + INSTANCES);
}

static nv_device handle_of(int place)
{
    return &handles[place * (1 + INSTANCES)];
}

static const char *node_name(void)
{
    const char *name = getenv("SLURMD_NODENAME");
    return name ? name : "local";
}

static const char *setting(const char *name)
{
    char variable[160];
    snprintf(variable, sizeof variable, "FAKE_NVML_%s_%s", name, node_name());
    if (!getenv(variable))
        snprintf(variable, sizeof variable, "FAKE_NVML_%s", name);
    const char *text = getenv(variable);
    return text && text[0] ? text : NULL;
}

static const char *item(const char *name, int place)
{
    const char *text = setting(name);
    for (; text && place > 0 && strchr(text, ','); place--)
        text = strchr(text, ',') + 1;
    return text;
}

static double number(const char *name, int place, double fallback)
{
    const char *text = item(name, place);
    return text ? strtod(text, NULL) : fallback;
}

static bool listed(const char *name, int place)
{
    for (int i = 0; i < GPU_LIMIT; i++)
        if ((int)number(name, i, -1) == place)
            return true;
    return false;
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double fault_s(void)
{
    return started_s + number("AFTER_MS", 0, 0) / 1e3;
}

static bool struck(const char *fault, nv_device device)
{
    return device && listed(fault, place_of(device)) && now_s() >= fault_s();
}

/* What every call does first. `device` may be NULL. */
static unsigned enter(nv_device device)
{
    long call = ++calls;
    if (call == (long)number("HANG_CALL", 0, 0) || struck("HANG", device))
        for (;;)
            pause();
    if (call == (long)number("FAIL_CALL", 0, 0))
        return NV_UNKNOWN;
    if (users <= 0)
        return NV_UNINITIALIZED;
    return struck("LOST", device) ? NV_GPU_IS_LOST : NV_OK;
}

/* As enter(), for something that the GPUs in the list `lacking` cannot do. */
static unsigned enter_unless(nv_device device, const char *lacking)
{
    unsigned status = enter(device);
    return status == NV_OK && listed(lacking, place_of(device)) ? NV_NOT_SUPPORTED : status;
}

/* Fills `places` in NVML's order. */
static unsigned counted(int places[GPU_LIMIT])
{
    int total = (int)number("GPUS", 0, 4);
    unsigned count = 0;
    for (int i = 0; i < total && i < GPU_LIMIT; i++) {
        int place = setting("REVERSED") ? total - 1 - i : i;
        if (!setting("CGROUP") || listed("CGROUP", place))
            places[count++] = place;
    }
    return count;
}

static void write_uuid(nv_device device, char *text, unsigned size)
{
    const char *node = node_name();
    int place = place_of(device);
    if (device == handle_of(place))
        snprintf(text, size, "GPU-%s-%d", node, place);
    else
        snprintf(text, size, "MIG-%s-%d-%d", node, place, (int)(device - handle_of(place)) - 1);
}

#include "nvml_controls.h"

static double power_w(nv_device device)
{
    return card_of(device).power_w;
}

unsigned nvmlInit_v2(void)
{
    if (users++ == 0)
        started_s = now_s();
    unsigned status = enter(NULL);
    status = status ? status : (unsigned)number("INIT_STATUS", 0, NV_OK);
    users -= status != NV_OK;
    return status;
}

unsigned nvmlShutdown(void)
{
    unsigned status = enter(NULL);
    users -= users > 0;
    return status;
}

unsigned nvmlDeviceGetCount_v2(unsigned *count)
{
    int places[GPU_LIMIT];
    *count = counted(places);
    return enter(NULL);
}

static unsigned give_handle(int place, nv_device *out)
{
    *out = handle_of(place);
    return listed("DENIED", place) ? NV_NO_PERMISSION : enter(*out);
}

unsigned nvmlDeviceGetHandleByIndex_v2(unsigned index, nv_device *out)
{
    int places[GPU_LIMIT];
    return index < counted(places) ? give_handle(places[index], out) : NV_INVALID_ARGUMENT;
}

unsigned nvmlDeviceGetHandleByUUID(const char *uuid, nv_device *out)
{
    int places[GPU_LIMIT];
    for (unsigned i = counted(places); i-- > 0;) {
        char own[NV_UUID_SIZE];
        write_uuid(handle_of(places[i]), own, sizeof own);
        if (strcmp(own, uuid) == 0)
            return give_handle(places[i], out);
    }
    return NV_NOT_FOUND;
}

unsigned nvmlDeviceGetUUID(nv_device device, char *text, unsigned size)
{
    write_uuid(device, text, size);
    card_of(device); /* so that a workload finds its file */
    return enter(device);
}

unsigned nvmlDeviceGetName(nv_device device, char *text, unsigned size)
{
    const char *model = item("MODEL", place_of(device));
    model = model ? model : "NVIDIA A100-SXM4-40GB";
    snprintf(text, size, "%.*s", (int)strcspn(model, ","), model);
    return enter(device);
}

unsigned nvmlDeviceGetPciInfo_v3(nv_device device, struct nv_pci *out)
{
    *out = (struct nv_pci){.bus = 0x1a + 0x10 * (unsigned)place_of(device)};
    snprintf(out->address, sizeof out->address, "00000000:%02X:00.0", out->bus);
    return enter(device);
}

unsigned nvmlDeviceGetMemoryInfo(nv_device device, struct nv_memory *out)
{
    *out = (struct nv_memory){.total_bytes = 40ULL << 30, .free_bytes = 40ULL << 30};
    return enter(device);
}

unsigned nvmlDeviceGetMigMode(nv_device device, unsigned *current, unsigned *pending)
{
    *current = *pending = listed("MIG", place_of(device)) ? NV_MIG_ENABLED : 0;
    return enter(device);
}

unsigned nvmlDeviceGetMaxMigDeviceCount(nv_device device, unsigned *count)
{
    *count = 7;
    return enter(device);
}

unsigned nvmlDeviceGetMigDeviceHandleByIndex(nv_device device, unsigned index, nv_device *out)
{
    if (index >= INSTANCES || !listed("MIG", place_of(device)))
        return NV_NOT_FOUND;
    *out = device + 1 + index;
    return enter(device);
}

unsigned nvmlDeviceGetTotalEnergyConsumption(nv_device device, unsigned long long *out_mj)
{
    int place = place_of(device);
    double rate_w = number("COUNTER_WATTS", place, number("MODULE_WATTS", place, power_w(device)));
    double counted_s = now_s() - (struck("RESET", device) ? fault_s() : started_s - 86400);
    double energy_j = setting("STATE") ? card_of(device).energy_j : rate_w * counted_s;
    *out_mj = (unsigned long long)(energy_j * 1e3);
    return enter_unless(device, "NO_COUNTER");
}

unsigned nvmlDeviceGetPowerUsage(nv_device device, unsigned *out_mw)
{
    *out_mw = (unsigned)(power_w(device) * 1e3);
    return enter_unless(device, "NO_POWER");
}

/* These two are negative if the GPU lacks the field. */
static double field_power_w(nv_device device, const struct nv_field *field)
{
    int place = place_of(device);
    if (field->id == NV_FIELD_POWER_AVERAGE && field->scope == NV_SCOPE_MEMORY)
        return number("MEMORY_WATTS", place, -1);
    if (field->id != NV_FIELD_POWER_INSTANT || listed("NO_INSTANT", place) ||
        listed("NO_POWER", place))
        return -1;
    return field->scope == NV_SCOPE_GPU      ? power_w(device)
           : field->scope == NV_SCOPE_MODULE ? number("MODULE_WATTS", place, -1)
                                             : -1;
}

static double field_errors(int place, const struct nv_field *field)
{
    bool ecc = !listed("NO_ECC", place), totals = !listed("PER_LINK", place);
    bool link = !totals && field->scope < 2;
    const struct {
        unsigned id;
        bool present;
        const char *name;
    } counters[] = {
        {NV_FIELD_ECC_CORRECTED, ecc, "ECC_CORRECTED"},
        {NV_FIELD_ECC_UNCORRECTED, ecc, "ECC_UNCORRECTED"},
        {NV_FIELD_REMAPS_CORRECTED, true, "REMAPS_CORRECTED"},
        {NV_FIELD_REMAPS_UNCORRECTED, true, "REMAPS_UNCORRECTED"},
        {NV_FIELD_REMAP_FAILED, true, "REMAP_FAILED"},
        {NV_FIELD_PCIE_REPLAYS, true, "PCIE_REPLAYS"},
        {NV_FIELD_NVLINK_FLIT_CRC, totals, "NVLINK_CRC"},
        {NV_FIELD_NVLINK_DATA_CRC, totals, "NVLINK_CRC"},
        {NV_FIELD_NVLINK_REPLAYS, totals, "NVLINK_REPLAYS"},
        {NV_FIELD_NVLINK_RECOVERIES, totals, "NVLINK_RECOVERIES"},
        {NV_FIELD_LINK_CRC, link, "NVLINK_CRC"},
        {NV_FIELD_LINK_REPLAYS, link, "NVLINK_REPLAYS"},
        {NV_FIELD_LINK_RECOVERIES, link, "NVLINK_RECOVERIES"},
    };
    const char *path = setting("ERRORS_FILE");
    struct stat file;
    double factor = !path ? 1 : stat(path, &file) == 0 ? (double)file.st_size : 0;
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        if (counters[i].id == field->id && counters[i].present)
            return factor * number(counters[i].name, place, 0);
    return -1;
}

unsigned nvmlDeviceGetFieldValues(nv_device device, int count, struct nv_field *fields)
{
    for (struct nv_field *field = fields; field < fields + count; field++) {
        double field_w = field_power_w(device, field);
        double errors = field_w < 0 ? field_errors(place_of(device), field) : -1;
        field->status = field_w >= 0 || errors >= 0 ? NV_OK : NV_NOT_SUPPORTED;
        field->type = errors >= 0 ? NV_VALUE_U64 : NV_VALUE_U32;
        if (errors >= 0)
            field->value.u64 = (unsigned long long)errors;
        else
            field->value.u32 = field_w >= 0 ? (unsigned)(field_w * 1e3) : 0;
    }
    return enter(device);
}

unsigned nvmlDeviceGetClockInfo(nv_device device, unsigned type, unsigned *out_mhz)
{
    *out_mhz = (unsigned)card_of(device).clock_mhz;
    return type == NV_CLOCK_SM ? enter_unless(device, "MIG") : NV_NOT_SUPPORTED;
}

unsigned nvmlDeviceGetTemperature(nv_device device, unsigned sensor, unsigned *out_c)
{
    *out_c = (unsigned)number("TEMP_C", place_of(device), 60);
    return sensor == NV_TEMPERATURE_GPU ? enter(device) : NV_INVALID_ARGUMENT;
}

#include "nvml_activity.h"

unsigned nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    snprintf(text, size, "%s", setting("DRIVER") ? setting("DRIVER") : "550.54.15");
    return enter(NULL);
}

unsigned nvmlDeviceGetVbiosVersion(nv_device device, char *text, unsigned size)
{
    const char *version = setting("VBIOS") ? item("VBIOS", place_of(device)) : "92.00.45.00.03";
    snprintf(text, size, "%.*s", (int)strcspn(version, ","), version);
    return enter(device);
}

unsigned nvmlDeviceGetMaxClockInfo(nv_device device, unsigned type, unsigned *out_mhz)
{
    *out_mhz = type == NV_CLOCK_MEMORY ? MEMORY_MHZ : (unsigned)top_clock_mhz(place_of(device));
    return enter(device);
}

unsigned nvmlDeviceGetApplicationsClock(nv_device device, unsigned type, unsigned *out_mhz)
{
    *out_mhz =
        type == NV_CLOCK_MEMORY ? 1215 : (unsigned)number("APP_CLOCK_MHZ", place_of(device), 1095);
    return enter(device);
}

unsigned nvmlDeviceGetEccMode(nv_device device, unsigned *current, unsigned *pending)
{
    *current = *pending = !listed("NO_ECC", place_of(device));
    return enter(device);
}

#define GETTER(symbol, value)                                                                      \
    unsigned symbol(nv_device device, unsigned *out)                                               \
    {                                                                                              \
        *out = (unsigned)(value);                                                                  \
        return enter(device);                                                                      \
    }

GETTER(nvmlDeviceGetEnforcedPowerLimit, 1e3 * card_of(device).limit_w)
GETTER(nvmlDeviceGetPowerManagementLimit, 1e3 * card_of(device).limit_w)
GETTER(nvmlDeviceGetPersistenceMode, !listed("NO_PERSISTENCE", place_of(device)))
GETTER(nvmlDeviceGetPowerManagementDefaultLimit, 1e3 * default_limit_w(place_of(device)))
GETTER(nvmlDeviceGetCurrPcieLinkGeneration, number("PCIE_GEN", place_of(device), 4))
GETTER(nvmlDeviceGetMaxPcieLinkGeneration, 4)
GETTER(nvmlDeviceGetCurrPcieLinkWidth, number("PCIE_WIDTH", place_of(device), 16))
GETTER(nvmlDeviceGetMaxPcieLinkWidth, 16)
