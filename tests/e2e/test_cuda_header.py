"""Our CUDA and cuBLAS declarations, and the kernel's build, against NVIDIA's toolkit."""
import os
import re
import subprocess
import unittest
from pathlib import Path

from support import ROOT, Case

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
NVCC = TOOLKIT / "bin" / "nvcc"

PRELUDE = r"""
#include <cuda.h>
#include <cublas_v2.h>
#include "device/cuda_api.h"
#define CONSTANT(ours, theirs, value) _Static_assert((long)ours == (long)theirs, #ours);
#define CALL(member, symbol, ...) _Static_assert( \
    __builtin_types_compatible_p(__typeof__(&symbol), unsigned (*)(__VA_ARGS__)), #symbol);
#define SPELLING(member, symbol, ...) spelling #symbol symbol
"""


def compiled(source, action="-fsyntax-only"):
    return subprocess.run(
        [os.environ.get("CC", "cc"), "-std=gnu17", action, "-isystem", TOOLKIT / "include",
         "-I", ROOT / "src", "-x", "c", "-"],
        input=PRELUDE + source + "\n", capture_output=True, text=True, check=False)


def spellings(source):
    """{the symbol that we load: the one that NVIDIA's header turns that name into}"""
    return dict(re.findall(r'spelling\s+"(\w+)"\s+(\w+)',
                           re.sub(r"(?m)^#.*", "", compiled(source, "-E").stdout)))


@unittest.skipUnless((TOOLKIT / "include" / "cublas_v2.h").exists(), "no CUDA toolkit")
class Declarations(unittest.TestCase):
    def test_constants_and_prototypes(self):
        done = compiled("CU_CONSTANTS(CONSTANT) CU_CALLS(CALL) BLAS_CALLS(CALL)")
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_each_symbol_is_the_current_version_and_is_exported(self):
        for table, library in (("CU_CALLS", "stubs/libcuda.so"), ("BLAS_CALLS", "libcublas.so")):
            symbols = spellings(f"{table}(SPELLING)")
            self.assertGreaterEqual(len(symbols), 5)
            self.assertEqual(list(symbols), list(symbols.values()))
            listing = subprocess.run(["nm", "-D", "--defined-only", TOOLKIT / "lib64" / library],
                                     capture_output=True, text=True, check=True).stdout
            self.assertEqual(set(symbols) - set(re.findall(r" T (\w+)", listing)), set())

    def test_a_wrong_declaration_is_noticed(self):
        for wrong in ("CALL(allocate, cuMemAlloc_v2, cu_address *, unsigned)",
                      "CONSTANT(BLAS_COMPUTE_FP32, CUBLAS_COMPUTE_32F_FAST_TF32, 68)"):
            self.assertRegex(compiled(wrong).stderr, "static.assert", wrong)
        self.assertEqual(spellings("SPELLING(a, cuMemAlloc, b)"), {"cuMemAlloc": "cuMemAlloc_v2"})


class KernelBuild(Case):
    def configure(self, nvcc):
        """What cmake prints, and the table of images that it writes."""
        self.write("cmake/kernels.cmake", (ROOT / "cmake" / "kernels.cmake").read_text())
        self.write("CMakeLists.txt", f"""cmake_minimum_required(VERSION 3.16)
            project(kernel NONE)
            include(cmake/kernels.cmake)
            embed_kernel(images "{ROOT}/src/probe/gpu_triad_kernel.cu" "the probe")""")
        done = self.rackdyno("-S", ".", "-B", "out", f"-DRACKDYNO_NVCC={nvcc}", program="cmake")
        table = self.folder / "out" / "kernels" / "images.c"
        self.rackdyno("-fsyntax-only", "-I", ROOT / "src", table, program="cc")
        return done.stdout, re.findall(r'\{"(\w+)",', table.read_text())

    def test_without_a_working_nvcc_the_build_says_what_is_left_out(self):
        broken = self.write("nvcc", "#!/bin/sh\necho unsupported GNU version; exit 1\n", True)
        for nvcc, words in (("OFF", "there is no nvcc"), (broken, f"{broken} failed")):
            printed, images = self.configure(nvcc)
            self.assertIn(f"-- Left out: the probe, because {words}", printed)
            self.assertEqual(images, [])

    @unittest.skipUnless(NVCC.exists(), "no nvcc")
    def test_the_kernel_has_vector_accesses_and_a_cubin_for_each_gpu(self):
        printed, images = self.configure(NVCC)
        self.assertNotIn("Left out", printed)
        known = self.rackdyno("--list-gpu-code", program=NVCC).stdout.split()
        self.assertEqual(set(images), {"ptx", *known})
        ptx = (self.folder / "out" / "kernels" / "images.ptx").read_text()
        self.assertEqual(re.findall(r"\b(ld|st)\.global\S*?(\.v2)?\.[ub]64", ptx),
                         [("ld", ".v2")] * 3 + [("st", ".v2")])
