/* The search, replayed with seeded noise on real sweeps and on made-up devices. */
#include "analysis/search.h"
#include "base/hash.h"
#include "support.h"
#include "table/column.h"

enum { MOST_SETTINGS = 512, MOST_TRIALS = 40 };
static const double NOISE_SHARE = 0.005;

/* The truth at every setting, the first axis varying fastest. */
struct landscape {
    struct search_axis axes[3];
    struct search_space space;
    double values[MOST_SETTINGS], perf[MOST_SETTINGS], power_w[MOST_SETTINGS];
    size_t count;
    bool exact_power; /* the noise is on the performance alone, so 0.5 % of the efficiency */
};

struct tally {
    double trials, within_2, within_1;
};

static double uniform(uint64_t *seed, double low, double high)
{
    return low + (high - low) * ((double)(random_next(seed) >> 11) + 0.5) / 0x1p53;
}

static double noisy(uint64_t *seed, double value)
{
    double radius = sqrt(-2 * log(uniform(seed, 0, 1)));
    return value * (1 + NOISE_SHARE * radius * cos(uniform(seed, 0, 2 * M_PI)));
}

static void set_axes(struct landscape *land, size_t first, size_t second, size_t unordered)
{
    land->count = first * second * unordered;
    for (size_t i = 0; i < MOST_SETTINGS; i++)
        land->values[i] = (double)i;
    size_t count = 0;
    land->axes[count++] = (struct search_axis){first, land->values};
    if (second > 1)
        land->axes[count++] = (struct search_axis){second, land->values};
    if (unordered > 1)
        land->axes[count++] = (struct search_axis){unordered, NULL};
    land->space = (struct search_space){land->axes, count, OBJECTIVE_EFFICIENCY, NAN,
                                        count * SEARCH_SETTINGS_PER_AXIS};
}

static size_t index_of(const struct landscape *land, const struct search_trial *trial)
{
    size_t index = 0;
    for (size_t i = land->space.axis_count; i-- > 0;) {
        assert_true(trial->place[i] < land->axes[i].count);
        index = index * land->axes[i].count + trial->place[i];
    }
    return index;
}

/* 0 for a setting that fails or is too slow. */
static double worth(const struct search_space *space, double perf, double power_w, double top_perf)
{
    if (isnan(perf) || perf < top_perf * (1 - space->max_slowdown_pct / 100))
        return 0;
    return pow(perf, 1 + (int)space->objective) / power_w;
}

/* Searches once, takes the best as measured, and counts how near its true worth is to the best. */
static size_t replay(const struct landscape *land, uint64_t *seed, struct tally *tally)
{
    const struct search_space *space = &land->space;
    struct search_trial trials[MOST_TRIALS];
    bool tried[MOST_SETTINGS] = {false};
    size_t count = 0, chosen = 0, top = land->count - 1;
    double measured_best = 0, true_best = 0;
    for (; search_next(space, trials, count, &trials[count]); count++) {
        size_t index = index_of(land, &trials[count]);
        assert_true(count < space->budget && !tried[index] && (count > 0 || index == top));
        tried[index] = true;
        trials[count].perf = noisy(seed, land->perf[index]);
        trials[count].power_w =
            land->exact_power ? land->power_w[index] : noisy(seed, land->power_w[index]);
        double measured = worth(space, trials[count].perf, trials[count].power_w, trials[0].perf);
        if (measured > measured_best) {
            measured_best = measured;
            chosen = index;
        }
    }
    for (size_t i = 0; i < land->count; i++)
        true_best = fmax(true_best, worth(space, land->perf[i], land->power_w[i], land->perf[top]));
    /* Noise may pass a setting that is just too slow, which no search can help. */
    double reached = worth(space, land->perf[chosen], land->power_w[chosen],
                           land->perf[top] * (1 - 4 * NOISE_SHARE));
    tally->trials++;
    tally->within_2 += reached >= 0.98 * true_best;
    tally->within_1 += reached >= 0.99 * true_best;
    return count;
}

static void expect(const char *name, struct tally tally, double least_2_pct, double least_1_pct)
{
    double pct_2 = 100 * tally.within_2 / tally.trials, pct_1 = 100 * tally.within_1 / tally.trials;
    print_message("%-24s within 2 %%: %5.1f %%, within 1 %%: %5.1f %% of %.0f trials\n", name,
                  pct_2, pct_1, tally.trials);
    assert_true(pct_2 >= least_2_pct && pct_1 >= least_1_pct);
}

static const char *const real_sweeps[] = {
    "a100-cfd",    "a100-cutcp",       "a100-dgemm",      "a100-gromacs",    "a100-heartwall",
    "a100-lammps", "a100-lbm",         "a100-lstm",       "a100-lud",        "a100-mriq",
    "a100-stream", "firestarter-a100", "firestarter-a40", "firestarter-h100"};

static void load(const char *name, struct landscape *land)
{
    char file[64];
    snprintf(file, sizeof file, "sweeps/%s.csv", name);
    AUTO(drop_memory) char *path = shared_data(file);
    AUTO(drop_sheet) struct sheet sheet = {0};
    struct error err;
    assert_works(sheet_open(path, &(struct sheet_options){0}, &sheet, &err));
    struct number_column power = number_column(&sheet, 1, "W");
    struct number_column perf = number_column(&sheet, 2, NULL);
    size_t count = 0;
    for (; sheet_next(&sheet, &err) > 0; count++) {
        assert_works(number_column_read(&power, &land->power_w[count], &err));
        assert_works(number_column_read(&perf, &land->perf[count], &err));
    }
    assert_in_range(count, 61, 110);
    set_axes(land, count, 1, 1);
}

/* The same curve on another grid, so that no step of the search hits a good clock by luck. */
static void trim(const struct landscape *whole, uint64_t *seed, struct landscape *land)
{
    size_t low = random_next(seed) % 7, high = random_next(seed) % 7;
    set_axes(land, whole->count - low - high, 1, 1);
    memcpy(land->perf, whole->perf + low, land->count * sizeof(double));
    memcpy(land->power_w, whole->power_w + low, land->count * sizeof(double));
}

TEST(eight_settings_find_the_peak_of_real_sweeps)
{
    static struct landscape whole, trimmed;
    struct tally as_measured = {0}, one_noise = {0}, with_ends_cut = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(real_sweeps); i++) {
        load(real_sweeps[i], &whole);
        for (size_t trial = 0; trial < 300; trial++) {
            assert_int_equal(replay(&whole, &seed, &as_measured), 8);
            whole.exact_power = true;
            replay(&whole, &seed, &one_noise);
            whole.exact_power = false;
            trim(&whole, &seed, &trimmed);
            replay(&trimmed, &seed, &with_ends_cut);
        }
    }
    /* Even seven trials placed around the known peak come within 1 % only 93 times in 100. */
    expect("real sweeps", one_noise, 95, 78);
    expect("real sweeps, noisy power", as_measured, 94, 70);
    expect("real sweeps, ends cut", with_ends_cut, 93, 68);
}

/* Clocks are shares of the top one. Power is linear in the clock up to a knee. */
struct device {
    double lowest, knee, base_w, linear_w, steep_w, clock_bound;
};

static struct device random_gpu(uint64_t *seed)
{
    struct device gpu = {.linear_w = 150};
    gpu.lowest = uniform(seed, 0.12, 0.4);
    gpu.knee = uniform(seed, 0.45, 0.85);
    gpu.base_w = uniform(seed, 40, 120);
    gpu.steep_w = uniform(seed, 300, 2000);
    gpu.clock_bound = uniform(seed, 0.3, 1);
    return gpu;
}

static double power_at(const struct device *device, double clock)
{
    double over = fmax(0, clock - device->knee);
    return device->base_w + device->linear_w * clock + device->steep_w * over * over;
}

static double perf_at(const struct device *device, double clock)
{
    return 1 / (device->clock_bound / clock + 1 - device->clock_bound);
}

static void sweep_clock(const struct device *device, size_t count, struct landscape *land)
{
    set_axes(land, count, 1, 1);
    for (size_t i = 0; i < count; i++) {
        double clock = device->lowest + (1 - device->lowest) * (double)i / (double)(count - 1);
        land->perf[i] = perf_at(device, clock);
        land->power_w[i] = power_at(device, clock);
    }
}

static void gpu_clock(uint64_t *seed, struct landscape *land)
{
    struct device gpu = random_gpu(seed);
    sweep_clock(&gpu, 50 + random_next(seed) % 60, land);
}

static void node_overhead(uint64_t *seed, struct landscape *land)
{
    gpu_clock(seed, land);
    double overhead_w = uniform(seed, 100, 600);
    for (size_t i = 0; i < land->count; i++)
        land->power_w[i] += overhead_w;
}

static void best_at_top(uint64_t *seed, struct landscape *land)
{
    struct device gpu = random_gpu(seed);
    gpu.steep_w = 0;
    gpu.clock_bound = 1;
    sweep_clock(&gpu, 50 + random_next(seed) % 60, land);
}

static void best_at_bottom(uint64_t *seed, struct landscape *land)
{
    struct device gpu = random_gpu(seed);
    gpu.clock_bound = 0;
    sweep_clock(&gpu, 50 + random_next(seed) % 60, land);
}

static void cpu_clock(uint64_t *seed, struct landscape *land)
{
    struct device cpu = random_gpu(seed);
    cpu.lowest = 0.3;
    cpu.steep_w /= 10;
    cpu.clock_bound = uniform(seed, 0.1, 1);
    sweep_clock(&cpu, 15 + random_next(seed) % 15, land);
}

/* The highest caps do not bind. */
static void power_cap(uint64_t *seed, struct landscape *land)
{
    struct device gpu = random_gpu(seed);
    double low_w = power_at(&gpu, 0.3), high_w = power_at(&gpu, 1) * uniform(seed, 0.9, 1.6);
    set_axes(land, 41, 1, 1);
    double clock = 0.3;
    for (size_t i = 0; i < land->count; i++) {
        while (clock < 1 && power_at(&gpu, clock) < low_w + (high_w - low_w) * (double)i / 40)
            clock += 0.002;
        land->perf[i] = perf_at(&gpu, clock);
        land->power_w[i] = power_at(&gpu, clock);
    }
}

static void energy_delay(uint64_t *seed, struct landscape *land)
{
    gpu_clock(seed, land);
    land->space.objective = random_next(seed) % 2 ? OBJECTIVE_EDP : OBJECTIVE_ED2P;
}

static void max_slowdown(uint64_t *seed, struct landscape *land)
{
    gpu_clock(seed, land);
    land->space.max_slowdown_pct = uniform(seed, 2, 15);
}

static void scattered_failures(uint64_t *seed, struct landscape *land)
{
    gpu_clock(seed, land);
    for (size_t i = 0; i < land->count; i++)
        if (random_next(seed) % 10 == 0)
            land->perf[i] = land->power_w[i] = NAN;
}

/* A batch size: efficiency grows manyfold until memory runs out. */
static void failing_top(uint64_t *seed, struct landscape *land)
{
    set_axes(land, 16, 1, 1);
    size_t largest = 3 + random_next(seed) % 12;
    for (size_t i = 0; i < land->count; i++) {
        double batch = exp2((double)i);
        land->perf[i] = i > largest ? NAN : batch / (batch + 1000);
        land->power_w[i] = 100 + 200 * land->perf[i];
    }
}

/* A clock, a tile size whose best value depends on the clock, and one of three kernels. */
static void three_axes(uint64_t *seed, struct landscape *land)
{
    struct device gpu = random_gpu(seed);
    double best_tile = uniform(seed, 0, 5), kernels[3];
    for (size_t i = 0; i < 3; i++)
        kernels[i] = uniform(seed, 0.7, 1);
    set_axes(land, 25, 6, 3);
    for (size_t i = 0; i < land->count; i++) {
        size_t tile = i / 25 % 6;
        double clock = 0.28 + 0.03 * (double)(i % 25), off = (double)tile - best_tile + clock - 0.6;
        land->perf[i] = perf_at(&gpu, clock) * kernels[i / 150] / (1 + 0.04 * off * off);
        land->power_w[i] = power_at(&gpu, clock);
    }
}

static const struct {
    const char *name;
    void (*make)(uint64_t *seed, struct landscape *land);
    double least_2_pct;
} families[] = {
    {"GPU clock", gpu_clock, 95},
    {"node overhead", node_overhead, 95},
    {"best at the top", best_at_top, 95},
    {"best at the bottom", best_at_bottom, 95},
    {"CPU clock", cpu_clock, 95},
    {"power cap", power_cap, 95},
    {"EDP and ED2P", energy_delay, 95},
    {"max slowdown", max_slowdown, 80},
    {"scattered failures", scattered_failures, 90},
    {"failing top", failing_top, 90},
    {"three axes", three_axes, 90},
};

TEST(other_devices_objectives_and_axes)
{
    static struct landscape land;
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        struct tally tally = {0};
        for (size_t trial = 0; trial < 200; trial++) {
            families[i].make(&seed, &land);
            replay(&land, &seed, &tally);
        }
        expect(families[i].name, tally, families[i].least_2_pct, 0);
    }
}

TEST(a_large_budget_tries_each_setting_once_even_if_all_fail)
{
    static struct landscape land;
    uint64_t seed = 3;
    const size_t shapes[][3] = {{1, 1, 1}, {2, 1, 1}, {9, 1, 1}, {1, 1, 7}, {4, 3, 2}, {5, 5, 1}};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        set_axes(&land, shapes[i / 2][0], shapes[i / 2][1], shapes[i / 2][2]);
        land.space.budget = MOST_TRIALS - 1;
        for (size_t j = 0; j < land.count; j++)
            land.perf[j] = land.power_w[j] = i % 2 ? NAN : uniform(&seed, 1, 2);
        assert_int_equal(replay(&land, &seed, &(struct tally){0}), land.count);
    }
}

RUN_TESTS(CASE(eight_settings_find_the_peak_of_real_sweeps),
          CASE(other_devices_objectives_and_axes),
          CASE(a_large_budget_tries_each_setting_once_even_if_all_fail))
