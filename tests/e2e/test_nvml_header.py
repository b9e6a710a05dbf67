"""Our NVML declarations against NVIDIA's header. The compiler does the comparing."""
import os
import subprocess
import unittest

from support import ROOT

HEADERS = ROOT / "build" / "deps" / "nvml" / "include"

# Our struct: (NVIDIA's tag, {our member: NVIDIA's}).
STRUCTS = {
    "nv_pci": ("nvmlPciInfo_st", {
        "legacy_address": "busIdLegacy", "domain": "domain", "bus": "bus", "device": "device",
        "device_id": "pciDeviceId", "subsystem_id": "pciSubSystemId", "address": "busId"}),
    "nv_memory": ("nvmlMemory_st", {
        "total_bytes": "total", "free_bytes": "free", "used_bytes": "used"}),
    "nv_utilization": ("nvmlUtilization_st", {"gpu_pct": "gpu", "memory_pct": "memory"}),
    "nv_field": ("nvmlFieldValue_st", {
        "id": "fieldId", "scope": "scopeId", "time_us": "timestamp", "latency_us": "latencyUsec",
        "type": "valueType", "status": "nvmlReturn", "value.u32": "value.uiVal",
        "value.u64": "value.ullVal"}),
}

# Likewise for those that are typedefs.
TYPEDEFS = {
    "nv_gpm_support": ("nvmlGpmSupport_t", {
        "version": "version", "supported": "isSupportedDevice"}),
    "nv_gpm_metric": ("nvmlGpmMetric_t", {
        "id": "metricId", "status": "nvmlReturn", "value": "value"}),
    "nv_gpm_request": ("nvmlGpmMetricsGet_t", {
        "version": "version", "count": "numMetrics", "earlier": "sample1", "later": "sample2",
        "metrics[1].value": "metrics[1].value"}),
}

PRELUDE = r"""
#include <nvml.h>
#include "device/nvml.h"
#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))
#define CONSTANT(ours, theirs, value) _Static_assert((long)ours == (long)theirs, #ours);
#define SIZE(ours, theirs) _Static_assert(sizeof(struct ours) == sizeof(struct theirs), #ours);
#define FIELD(ours, a, theirs, b) _Static_assert(offsetof(ours, a) == offsetof(theirs, b) && \
    SAME_TYPE(((ours *)0)->a, ((theirs *)0)->b), #ours "." #a);
#define MEMBER(ours, a, theirs, b) FIELD(struct ours, a, struct theirs, b)
#define CALL(member, symbol, ...) \
    _Static_assert(SAME_TYPE(&symbol, unsigned (*)(__VA_ARGS__)), #symbol);
"""


@unittest.skipUnless((HEADERS / "nvml.h").exists(), "scripts/fetch-nvml-header gave no nvml.h")
class Declarations(unittest.TestCase):
    def compile(self, lines):
        return subprocess.run(
            [os.environ.get("CC", "cc"), "-std=gnu17", "-fsyntax-only", "-isystem", HEADERS,
             "-I", ROOT / "src", "-x", "c", "-"],
            input=PRELUDE + "\n".join(lines) + "\n", capture_output=True, text=True, check=False)

    def check(self, lines):
        done = self.compile(lines)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_constants(self):
        self.check(["NV_CONSTANTS(CONSTANT)"])

    def test_struct_layouts(self):
        for ours, (theirs, members) in STRUCTS.items():
            self.check([f"SIZE({ours}, {theirs})"] +
                       [f"MEMBER({ours}, {a}, {theirs}, {b})" for a, b in members.items()])

    def test_gpm_layouts(self):
        for ours, (theirs, members) in TYPEDEFS.items():
            self.check([f'_Static_assert(sizeof({ours}) >= sizeof({theirs}), "{ours}");'] +
                       [f"FIELD({ours}, {a}, {theirs}, {b})" for a, b in members.items()])

    def test_prototypes(self):
        renames = [f"#define {ours} {theirs}"
                   for ours, (theirs, _) in {**STRUCTS, **TYPEDEFS}.items()]
        self.check(renames + ["NV_REQUIRED_CALLS(CALL)", "NV_OPTIONAL_CALLS(CALL)"])

    def test_a_wrong_declaration_is_noticed(self):
        for wrong in ("CALL(power, nvmlDeviceGetPowerUsage, nv_device, unsigned long long *)",
                      "MEMBER(nv_pci, bus, nvmlPciInfo_st, device)",
                      "CONSTANT(NV_CLOCK_SM, NVML_CLOCK_MEM, 1)"):
            self.assertRegex(self.compile([wrong]).stderr, "static.assert", wrong)
