/* The part of fake_nvml.c that locks clocks and limits power. Each variable starts with FAKE_NVML_:
 *
 *   STATE=FOLDER        where the cards keep their settings, which all processes then share and
 *                       which outlive them. Without it the setters deny permission
 *   REPLAY=VALUES       a CSV file of clock_mhz,power_w,perf in ascending order, whose clocks are
 *                       those on offer. A card runs at its lock or its top clock, or at the highest
 *                       below that which keeps to its limit. Without it the clocks are 210 to 1410
 *                       in steps of 15, with a perf of ten times that, and WATTS at the top
 *   POWER_SCALE, PERF_SCALE=VALUES   factors on those two columns
 *   IGNORE=LIST         these accept a setting and read it back, but run as before
 *   FORGET=LIST         these accept a setting and do nothing
 *   DENY_SET=LIST       these deny permission to set
 *   FAIL_SET=LIST       these calls of a setter fail, counting from 1 in each process
 *   FAIL_SET_FILE=PATH  the setters fail while this file exists
 *   HANG_SET=LIST       the setters of these never return
 *   NO_LOCK=LIST        these cannot lock their clock
 *   NO_PERSISTENCE=LIST these are not in persistence mode
 *
 * A power limit is from 100 W up to 400 W, or to the next 50 W above all that REPLAY has.
 * FOLDER/<uuid> holds the numbers of `struct card` in one line. It is written when NVML first
 * shows the card and at each setting. FOLDER/<uuid>.log has a line for each setting. */
#pragma once

#include <fcntl.h>
#include <math.h>
#include <sys/file.h>

enum { ROW_LIMIT = 512, MEMORY_MHZ = 1215, LOWEST_LIMIT_W = 100 };

struct row {
    double clock_mhz, power_w, perf;
};

struct card {
    double perf, clock_mhz, power_w;
    double lock_mhz, limit_w; /* the lock is 0 if there is none */
    double capped;
    double energy_j, at_s;
};

static atomic_int setter_calls;

static void read_numbers(const char *line, double *const *numbers, size_t count)
{
    char *end;
    for (size_t i = 0; i < count; i++, line = end + (*end != '\0'))
        *numbers[i] = strtod(line, &end);
}

static size_t read_rows(int place, struct row rows[ROW_LIMIT])
{
    const char *name = item("REPLAY", place);
    char line[4096];
    size_t count = 0;
    for (int clock_mhz = 210; !name && clock_mhz <= 1410; clock_mhz += 15) {
        double share = 0.3 + 0.7 * pow(clock_mhz / 1410.0, 2);
        rows[count++] =
            (struct row){clock_mhz, share * number("WATTS", place, 250), 10 * clock_mhz};
    }
    if (name)
        snprintf(line, sizeof line, "%.*s", (int)strcspn(name, ","), name);
    FILE *file = name ? fopen(line, "re") : NULL;
    while (file && count < ROW_LIMIT && fgets(line, sizeof line, file)) {
        struct row *row = &rows[count];
        *row = (struct row){0};
        read_numbers(line, (double *[]){&row->clock_mhz, &row->power_w, &row->perf}, 3);
        count += row->clock_mhz > 0;
    }
    if (file)
        fclose(file);
    if (!count)
        abort();
    for (size_t i = 0; i < count; i++) {
        rows[i].power_w *= number("POWER_SCALE", place, 1);
        rows[i].perf *= number("PERF_SCALE", place, 1);
    }
    return count;
}

static double top_clock_mhz(int place)
{
    struct row rows[ROW_LIMIT];
    return rows[read_rows(place, rows) - 1].clock_mhz;
}

static double default_limit_w(int place)
{
    struct row rows[ROW_LIMIT];
    double limit_w = 400;
    for (size_t i = setting("REPLAY") ? read_rows(place, rows) : 0; i-- > 0;)
        limit_w = fmax(limit_w, 50 * ceil(rows[i].power_w / 50));
    return limit_w;
}

/* Works out how the card runs from its lock and its limit. */
static void settle(int place, struct card *card)
{
    struct row rows[ROW_LIMIT];
    size_t at = read_rows(place, rows) - 1;
    while (at && card->lock_mhz > 0 && rows[at].clock_mhz > card->lock_mhz)
        at--;
    card->capped = rows[at].power_w > card->limit_w;
    while (at && rows[at].power_w > card->limit_w)
        at--;
    card->perf = rows[at].perf;
    card->clock_mhz = rows[at].clock_mhz;
    card->power_w = rows[at].power_w;
}

static struct card fresh_card(int place)
{
    struct card card = {.perf = 14100,
                        .clock_mhz = number("CLOCK_MHZ", place, 1410),
                        .power_w = number("WATTS", place, 250),
                        .limit_w = number("LIMIT_WATTS", place, default_limit_w(place))};
    if (setting("REPLAY") || setting("STATE"))
        settle(place, &card);
    return card;
}

static void state_path(nv_device device, const char *ending, char path[4096])
{
    char uuid[NV_UUID_SIZE];
    write_uuid(handle_of(place_of(device)), uuid, sizeof uuid);
    snprintf(path, 4096, "%s/%s%s", setting("STATE"), uuid, ending);
}

/* By a rename, since workloads and tests read it without the lock. */
static void save_card(nv_device device, const struct card *card)
{
    char draft[4096];
    char path[4096];
    state_path(device, ".new", draft);
    state_path(device, "", path);
    FILE *file = fopen(draft, "we");
    if (!file)
        return;
    fprintf(file, "%.10g %g %.10g %g %g %g %.6f %.9f\n", card->perf, card->clock_mhz, card->power_w,
            card->lock_mhz, card->limit_w, card->capped, card->energy_j, card->at_s);
    fclose(file);
    rename(draft, path);
}

static int lock_state(void)
{
    int fd = open(setting("STATE"), O_RDONLY | O_CLOEXEC);
    flock(fd, LOCK_EX);
    return fd;
}

/* A child that was forked meanwhile would else keep the lock. */
static void unlock_state(int *fd)
{
    flock(*fd, LOCK_UN);
    drop_fd(fd);
}

/* With its energy counted up to now. */
static struct card load_card(nv_device device)
{
    char line[4096];
    state_path(device, "", line);
    FILE *file = fopen(line, "re");
    struct card card;
    if (file && fgets(line, sizeof line, file)) {
        read_numbers(line,
                     (double *[]){&card.perf, &card.clock_mhz, &card.power_w, &card.lock_mhz,
                                  &card.limit_w, &card.capped, &card.energy_j, &card.at_s},
                     8);
    } else {
        card = fresh_card(place_of(device));
        save_card(device, &card);
    }
    if (file)
        fclose(file);
    double time_s = now_s();
    card.energy_j += card.power_w * (time_s - card.at_s);
    card.at_s = time_s;
    return card;
}

static struct card card_of(nv_device device)
{
    if (!setting("STATE"))
        return fresh_card(place_of(device));
    AUTO(unlock_state) int lock_fd __attribute__((unused)) = lock_state();
    return load_card(device);
}

/* `what` is "lock" or "limit". */
static unsigned change_card(nv_device device, const char *what, double value)
{
    int place = place_of(device);
    bool lock = strcmp(what, "lock") == 0;
    unsigned status = lock ? enter_unless(device, "NO_LOCK") : enter(device);
    while (listed("HANG_SET", place))
        pause();
    if (listed("FAIL_SET", ++setter_calls) ||
        (setting("FAIL_SET_FILE") && access(setting("FAIL_SET_FILE"), F_OK) == 0))
        return NV_UNKNOWN;
    if (status == NV_OK && (!setting("STATE") || listed("DENY_SET", place)))
        return NV_NO_PERMISSION;
    if (status != NV_OK || listed("FORGET", place))
        return status;
    AUTO(unlock_state) int lock_fd __attribute__((unused)) = lock_state();
    struct card card = load_card(device);
    *(lock ? &card.lock_mhz : &card.limit_w) = value;
    if (!listed("IGNORE", place))
        settle(place, &card);
    save_card(device, &card);
    char path[4096];
    state_path(device, ".log", path);
    AUTO(drop_fd) int log_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    dprintf(log_fd, "%s %g\n", what, value);
    return NV_OK;
}

unsigned nvmlDeviceSetGpuLockedClocks(nv_device device, unsigned min_mhz, unsigned max_mhz)
{
    return min_mhz > max_mhz || !max_mhz ? NV_INVALID_ARGUMENT
                                         : change_card(device, "lock", max_mhz);
}

unsigned nvmlDeviceResetGpuLockedClocks(nv_device device)
{
    return change_card(device, "lock", 0);
}

unsigned nvmlDeviceSetPowerManagementLimit(nv_device device, unsigned limit_mw)
{
    double limit_w = limit_mw / 1e3;
    return limit_w < LOWEST_LIMIT_W || limit_w > default_limit_w(place_of(device))
               ? NV_INVALID_ARGUMENT
               : change_card(device, "limit", limit_w);
}

unsigned nvmlDeviceGetPowerManagementLimitConstraints(nv_device device, unsigned *min_mw,
                                                      unsigned *max_mw)
{
    *min_mw = LOWEST_LIMIT_W * 1000;
    *max_mw = (unsigned)(default_limit_w(place_of(device)) * 1e3);
    return enter(device);
}

/* As on a card with GDDR, there is also a memory clock for idling, which allows little. */
unsigned nvmlDeviceGetSupportedMemoryClocks(nv_device device, unsigned *count, unsigned *out_mhz)
{
    if (*count < 2)
        return NV_INSUFFICIENT_SIZE;
    out_mhz[0] = 405;
    out_mhz[1] = MEMORY_MHZ;
    *count = 2;
    return enter(device);
}

unsigned nvmlDeviceGetSupportedGraphicsClocks(nv_device device, unsigned memory_mhz,
                                              unsigned *count, unsigned *out_mhz)
{
    struct row rows[ROW_LIMIT];
    size_t all = read_rows(place_of(device), rows);
    size_t offered = memory_mhz == MEMORY_MHZ ? all : 1;
    if (*count < offered)
        return NV_INSUFFICIENT_SIZE;
    for (size_t i = 0; i < offered; i++)
        out_mhz[i] = (unsigned)rows[offered - 1 - i].clock_mhz;
    *count = (unsigned)offered;
    return enter(device);
}
