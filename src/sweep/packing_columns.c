#include "sweep/packing_columns.h"

#include <string.h>

#include "base/text.h"
#include "table/unit.h"

enum sense {
    POWER = 1 << 0,
    ENERGY = 1 << 1,
    TIME = 1 << 2,
    JOB = 1 << 3,
    PER = 1 << 4,
    WITH = 1 << 5,
    WITHOUT = 1 << 6,
    IDLE = 1 << 7,
    HOUR = 1 << 8,
};

static const struct {
    const char *spellings;
    unsigned senses;
    const char *unit;
} vocabulary[] = {
    {"power", POWER, NULL},
    {"energy", ENERGY, NULL},
    {"time elapsed duration makespan", TIME, NULL},
    {"job", JOB, NULL},
    {"per", PER, NULL},
    {"incl included including with", WITH, NULL},
    {"excl excluded excluding without active above", WITHOUT, NULL},
    {"idle baseline", IDLE, NULL},
    {"hour", HOUR, NULL},
    {"avg average mean total exec execution run wall during consumption in", 0, NULL},
    {"w watt watts", POWER, "W"},
    {"kw", POWER, "kW"},
    {"j joule joules", ENERGY, "J"},
    {"kj", ENERGY, "kJ"},
    {"wh", ENERGY, "Wh"},
    {"kwh", ENERGY, "kWh"},
    {"s sec secs seconds", TIME, "s"},
    {"ms", TIME, "ms"},
    {"minutes", TIME, "min"},
    {"h hours", TIME, "h"},
};

struct meaning {
    unsigned senses;
    const char *unit;
};

/* Reads words that may run together, as "AvgWExec" does once its case is gone. */
static bool read_words(const char *letters, size_t depth, struct meaning *meaning)
{
    letters += *letters == '_';
    if (!*letters)
        return true;
    for (size_t i = 0; depth < 12 && i < COUNT_OF(vocabulary); i++) {
        for (const char *word = vocabulary[i].spellings; *word; word += *word == ' ') {
            size_t length = strcspn(word, " ");
            struct meaning more = {meaning->senses | vocabulary[i].senses,
                                   vocabulary[i].unit ? vocabulary[i].unit : meaning->unit};
            /* An s that runs on from a word is its plural. */
            bool plural_s = length == 1 && *word == 's' && depth && letters[-1] != '_' &&
                            !(meaning->senses & TIME);
            if (strncmp(letters, word, length) == 0 && !plural_s &&
                !(vocabulary[i].unit && meaning->unit) &&
                read_words(letters + length, depth + 1, &more)) {
                *meaning = more;
                return true;
            }
            word += length;
        }
    }
    return false;
}

static unsigned family_of(const char *unit)
{
    double ignored = 1;
    return unit_convert(&ignored, unit, "W")   ? POWER
           : unit_convert(&ignored, unit, "J") ? ENERGY
           : unit_convert(&ignored, unit, "s") ? TIME
                                               : 0;
}

static enum packing_role role_of(unsigned senses)
{
    /* "Energy during execution time" is no time. */
    if (senses & (POWER | ENERGY))
        senses &= ~(unsigned)TIME;
    if (senses & (WITH | WITHOUT))
        senses &= ~(unsigned)(IDLE | (senses & WITHOUT ? 0 : WITH));
    /* "Time per job" may be a job's own time, or the run's over the number of jobs. */
    if (!(senses & TIME))
        senses &= ~(unsigned)PER;
    static const unsigned patterns[ROLE_SINGLE_COUNT] = {
        [ROLE_POWER] = POWER,
        [ROLE_ENERGY] = ENERGY,
        [ROLE_TIME] = TIME,
        [ROLE_JOB_ENERGY] = ENERGY | JOB,
        [ROLE_JOB_ACTIVE_ENERGY] = ENERGY | JOB | WITHOUT,
        [ROLE_JOB_TIME] = TIME | JOB,
        [ROLE_IDLE_POWER] = POWER | IDLE,
        [ROLE_HOUR_POWER] = POWER | HOUR,
        [ROLE_HOUR_ENERGY] = ENERGY | HOUR,
    };
    for (size_t role = ROLE_POWER; role < ROLE_SINGLE_COUNT; role++)
        if (patterns[role] == senses)
            return (enum packing_role)role;
    return ROLE_UNKNOWN;
}

static void read_quantity(const struct sheet_column *column, struct packing_header *out)
{
    bool has_unit = unit_is_known(column->unit);
    AUTO(drop_memory) char *words =
        xformat("%s %s %s", column->name, column->remark, has_unit ? "" : column->unit);
    AUTO(drop_memory) char *key = cell_key(words);
    struct meaning meaning = {has_unit ? family_of(column->unit) : 0, NULL};
    if ((has_unit && !meaning.senses) || !read_words(key, 0, &meaning))
        return;
    out->role = role_of(meaning.senses);
    snprintf(out->unit, UNIT_SIZE, "%s",
             has_unit       ? column->unit
             : meaning.unit ? meaning.unit
                            : "");
}

static const struct {
    const char *spellings;
    enum packing_role role;
    const char *key, *unit;
} names[] = {
    {"target server node host hostname machine system", ROLE_TARGET, "", ""},
    {"boundary", ROLE_BOUNDARY, "", ""},
    {"estimated", ROLE_ESTIMATED, "", ""},
    {"perf", ROLE_PERF, "", ""},
    {"jobs njobs numjobs numberofjobs concurrentjobs copies", ROLE_JOBS, "", ""},
    {"cores ncores numcores numberofcores coresperjob", ROLE_CORES, "", ""},
    {"threads nthreads numthreads threadsperjob", ROLE_THREADS, "", ""},
    {"smt hyperthreading", ROLE_SETTING, "smt", ""},
    {"pinning", ROLE_SETTING, "pinning", ""},
    {"stagger staggers", ROLE_SETTING, "stagger", "s"},
    {"cpuboost boost turbo", ROLE_SETTING, "cpu-boost", ""},
    {"cpuclock clock frequency freq", ROLE_SETTING, "cpu-clock", "MHz"},
    {"cpuuncore", ROLE_SETTING, "cpu-uncore", "MHz"},
    {"cpupowercap powercap", ROLE_SETTING, "cpu-power-cap", "W"},
    {"gpuclock", ROLE_SETTING, "gpu-clock", "MHz"},
    {"gpupowercap", ROLE_SETTING, "gpu-power-cap", "W"},
    {"repeat repeats rep run trial id date timestamp comment note notes", ROLE_REMARK, "", ""},
};

struct packing_header packing_header_read(const struct sheet_column *column)
{
    struct packing_header header = {.role = ROLE_UNKNOWN};
    AUTO(drop_memory) char *key = cell_key(column->header);
    if (str_starts(key, "param_")) {
        header.role = ROLE_SETTING;
        snprintf(header.key, sizeof header.key, "%s", key + strlen("param_"));
        return header;
    }
    /* "Cores (total)" are not those of a job. */
    bool qualified = column->remark[0] && !cell_names_match(column->remark, "per job");
    for (size_t i = 0; !qualified && i < COUNT_OF(names); i++) {
        AUTO(drop_strlist) struct strlist spellings = {0};
        strlist_split(&spellings, names[i].spellings, " ");
        for (size_t j = 0; j < spellings.count; j++) {
            if (!cell_names_match(column->name, spellings.items[j]) ||
                (column->unit[0] && !names[i].unit[0] && names[i].role != ROLE_PERF))
                continue;
            header.role = names[i].role;
            snprintf(header.key, sizeof header.key, "%s", names[i].key);
            snprintf(header.unit, UNIT_SIZE, "%s", names[i].unit);
            return header;
        }
    }
    read_quantity(column, &header);
    return header;
}

struct named_role {
    enum packing_role role;
    const char *column, *unit; /* may be NULL */
};

static int give_role(const struct sheet *sheet, const struct named_role *named,
                     struct packing_header *out, struct error *err)
{
    bool none = str_equal(named->column, "none");
    int column = named->column && !none ? sheet_require(sheet, named->column, err) : -1;
    if (named->column && !none && column < 0)
        return -1;
    for (size_t i = 0; named->column && i < sheet->column_count; i++) {
        /* A job's own energy would otherwise be preferred to the column that was asked for. */
        if (out[i].role == named->role ||
            (named->role == ROLE_ENERGY && out[i].role == ROLE_JOB_ENERGY))
            out[i].role = ROLE_REMARK;
    }
    if (column < 0)
        return 0;
    enum packing_role own = packing_header_read(&sheet->columns[column]).role;
    bool of_a_job = (named->role == ROLE_ENERGY && own == ROLE_JOB_ENERGY) ||
                    (named->role == ROLE_TIME && own == ROLE_JOB_TIME);
    out[column].role = of_a_job ? own : named->role;
    out[column].key[0] = '\0';
    if (!out[column].unit[0] && unit_is_known(sheet->columns[column].unit))
        snprintf(out[column].unit, UNIT_SIZE, "%s", sheet->columns[column].unit);
    return 0;
}

static int give_unit(const struct sheet *sheet, const struct named_role *named,
                     struct packing_header *out, struct error *err)
{
    for (size_t i = 0; named->unit && i < sheet->column_count; i++) {
        enum packing_role role = out[i].role;
        role =
            role == ROLE_IDLE_POWER || role == ROLE_HOUR_POWER ? ROLE_POWER
            : role == ROLE_JOB_TIME                            ? ROLE_TIME
            : role == ROLE_JOB_ENERGY || role == ROLE_JOB_ACTIVE_ENERGY || role == ROLE_HOUR_ENERGY
                ? ROLE_ENERGY
                : role;
        if (role == named->role && !out[i].unit[0]) {
            snprintf(out[i].unit, UNIT_SIZE, "%s", named->unit);
        } else if (out[i].role == named->role && !str_equal(out[i].unit, named->unit)) {
            error_set(err, ERR_INPUT, "column '%s' is in %s, not in %s", sheet->columns[i].header,
                      out[i].unit, named->unit);
            return error_hint(err, "leave the unit's option out, or correct the header");
        }
    }
    return 0;
}

int packing_headers_read(const struct sheet *sheet, const struct readout_request *request,
                         struct packing_header *out, struct error *err)
{
    if (request->targets.count > 1 || request->as_repeats || readout_request_names_knobs(request)) {
        error_set(err, ERR_INPUT,
                  "a table of job packings takes one --target-column, and neither "
                  "--as-repeats nor an option on clocks or caps");
        return error_hint(err, "name a knob's column after the knob, as in 'cpu-clock'");
    }
    for (size_t i = 0; i < sheet->column_count; i++)
        out[i] = packing_header_read(&sheet->columns[i]);
    const struct named_role named[] = {
        {ROLE_TARGET, request->targets.count ? request->targets.items[0] : NULL, NULL},
        {ROLE_JOBS, request->jobs_column, NULL},
        {ROLE_CORES, request->cores_column, NULL},
        {ROLE_POWER, request->columns[READING_POWER], request->units[READING_POWER]},
        {ROLE_ENERGY, request->columns[READING_ENERGY], request->units[READING_ENERGY]},
        {ROLE_TIME, request->columns[READING_TIME], request->units[READING_TIME]},
        {ROLE_PERF, request->columns[READING_PERF], request->units[READING_PERF]},
    };
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (give_role(sheet, &named[i], out, err) < 0 || give_unit(sheet, &named[i], out, err) < 0)
            return -1;
    for (size_t i = 0; i < request->params.count; i++) {
        int column = sheet_require(sheet, request->params.items[i], err);
        if (column < 0)
            return -1;
        if (out[column].role == ROLE_SETTING)
            continue;
        AUTO(drop_memory) char *key = cell_key(sheet->columns[column].header);
        out[column] = (struct packing_header){.role = ROLE_SETTING};
        snprintf(out[column].key, sizeof out[column].key, "%s", key);
    }
    return 0;
}
