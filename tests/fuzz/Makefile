# Builds build/fuzz/fuzz; scripts/fuzz runs this from the project's root.
# Only the parsers are compiled again, with coverage and sanitizers. What they call beyond that
# comes from the ordinary build's archives.
CLANG := $(shell command -v clang-14 || echo clang)
DUCKDB_PREFIX ?= build/deps/duckdb
OUT := build/fuzz

PARSERS := parser/* table/* plan/* job/benchmark scheduler/inventory scheduler/slurm_text \
    $(addprefix base/,clock fields hostlist http_url json moment quantity suggest text) \
    $(addprefix governor/,engine_metrics local_get profile) serving/requests serving/stream \
    $(addprefix site/,gauge_clock gauge_columns gauge_sample gauge_scan hour_read ipmi_reply) \
    $(addprefix site/,address prometheus* rate_* redfish_* site site_feeds site_meters snmp_config) \
    knob/guardian knob/knob knob/wire store/journal sweep/axes meter/cpu_load probe/headroom \
    $(addprefix device/,cmdline gpu_amd hardware state state_gpu survey topology)
HARNESS := $(wildcard tests/fuzz/*.c)
SOURCES := $(HARNESS) $(filter-out %_parquet.c,$(wildcard $(PARSERS:%=src/%.c)))
OBJECTS := $(SOURCES:%.c=$(OUT)/%.o)
ARCHIVES := build/libhost_layers.a build/libnode_layers.a
REPLACED := $(shell sed -n 's/.*IN_PLACE_OF(\([a-z_]*\));.*/\1/p' $(HARNESS))
CHECKS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
DUCKDB := $(abspath $(dir $(firstword $(wildcard \
    $(addsuffix /libduckdb.so,$(DUCKDB_PREFIX) $(DUCKDB_PREFIX)/lib $(DUCKDB_PREFIX)/lib64)))))

$(OUT)/fuzz: $(OBJECTS) $(ARCHIVES)
	$(CLANG) $(CHECKS) -fsanitize=fuzzer -o $@ $^ $(REPLACED:%=-Wl,--wrap=%) \
	    $(DUCKDB:%=-L%) $(DUCKDB:%=-Wl,-rpath,%) -lduckdb -ljansson -lpcre2-8 -lsqlite3 -lnetsnmp

$(OUT)/%.o: %.c
	mkdir -p $(@D)
	$(CLANG) $(CHECKS) -fsanitize=fuzzer-no-link -O0 -gline-tables-only -std=gnu17 -MMD -MP \
	    -D_GNU_SOURCE -DRACKDYNO_VERSION='"fuzz"' -Isrc -I$(DUCKDB_PREFIX) \
	    -I$(DUCKDB_PREFIX)/include -c -o $@ $<

-include $(OBJECTS:.o=.d)
