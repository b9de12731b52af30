"""Whatever ptxas accepts must be instrumented, under every check, into something that it accepts too.

LEGAL_PTX_SEEDS=1000:2000 runs other seeds, and more of them.
"""

import os
import re

import pytest
from assembling import archs_for, assemble, expect_assembles, ptx_tool
from harness import output_of
from legal_ptx import SLICE, legal_module
from loads import THREADS, loader

SEEDS = range(*map(int, os.environ.get("LEGAL_PTX_SEEDS", "0:16").split(":")))
CHOICES = [
    ["--checks", "bounds,nan,inf"],
    ["--checks", "all"],
    ["--checks", "race,sync"],
    ["--checks", "init", "--watch", "#1:rw", "--break", "nonfinite"],
]


def without_helpers(instrumented):
    """The helpers are the same for every module, and would take most of ptxas's time."""
    return re.sub(
        r"(^\.func [^\n]*\b__gpudbg_(?!cheap|exact)\w+\([^\n]*\n\{).*?^\}",
        r"\1 ret; }",
        instrumented,
        flags=re.S | re.M,
    )


def expect_always_assembles(gpudbg, ptx):
    arch = archs_for(ptx)[0]
    for flags in CHOICES:
        instrumented = ptx_tool(gpudbg.command, "instrument", ptx, *flags)
        if assemble(without_helpers(instrumented), arch, "-O0").returncode != 0:
            expect_assembles(ptx, instrumented, arch)


@pytest.mark.no_device
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_module_assembles_instrumented(gpudbg, seed):
    expect_always_assembles(gpudbg, legal_module(seed, tame=False))


@pytest.mark.sim_only
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_a_random_module_gives_the_same_checked(gpudbg, seed):
    module = gpudbg.folder / "module.ptx"
    module.write_text(legal_module(seed, tame=True))
    command = loader(gpudbg, "path", module, inputs=THREADS * SLICE // 4)
    plain = gpudbg.plain(command, sim_ptxas=None)
    assert plain.returncode == 0, output_of(plain)
    for settings in ({"float_origin": "store"}, {"checks": "all"}):
        done, report = gpudbg.checked(command, sim_ptxas=None, **settings)
        assert (done.returncode, done.stdout) == (0, plain.stdout), output_of(done)
        assert report["coverage"]["checked"] + report["coverage"]["partial"] == 1, output_of(done)


@pytest.mark.no_device
@pytest.mark.parametrize(
    "line",
    [
        "setp.ge.u32 %p, %t, 32; @%p ld.local.f32 %s, [16];",
        ".global .f32 seven = 7.0; ld.global.f32 %s, [seven];",
        ".global .f32 table[8]; ld.global.f32 %s, table[7].unified;",
        ".global .f32 table[8]; ld.global.f32 %s, table[%t];",
        "shfl.sync.idx.b32 %s, %s, %t, %s, %t;",
        "ld.global.f32 %s, [%o]; mov.v2.f32 {%s, %t}, {-2.5, %s}; st.global.b32 [%o + 4], %t;",
    ],
)
def test_a_rare_form_assembles_instrumented(gpudbg, line):
    ptx = f""".version 8.0 .target sm_90 .address_size 64
        .visible .entry k(.param .u64 out) {{
            .reg .b64 %o; .reg .f32 %s; .reg .pred %p; .reg .b32 %t;
            ld.param.u64 %o, [out]; mov.u32 %t, %tid.x; cvt.rn.f32.u32 %s, %t; add.f32 %s, %s, %s;
            {line}
            st.global.f32 [%o], %s;
        }}"""
    expect_always_assembles(gpudbg, ptx)
