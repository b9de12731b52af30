"""Every way in which code reaches the driver, and every format that it comes in."""

import os

import pytest
from builds import tool, toolkit
from harness import alarms, line_of, output_of, places
from loads import FOLDER, SCALE, STORE, expect_checked, expect_unchecked, image, loader, overrun, store_in

LINKED = ("-rdc=true", "-DLINKED")
NO_JIT = {"CUDA_DISABLE_PTX_JIT": "1"}


@pytest.mark.parametrize(
    ("route", "kind", "flags"),
    [
        ("path", "cubin", []),
        ("path", "ptx", ["-DVARIABLE"]),
        ("data", "fatbin", []),
        ("data", "cubin", ["-DVARIABLE"]),
        ("options", "ptx", []),
        ("options", "ptx", ["-DVARIABLE"]),
        ("fatbinary", "fatbin", []),
        ("fatbinary", "cubin", []),
        ("library", "ptx", []),
        ("library", "cubin", ["-DVARIABLE"]),
        ("library-path", "fatbin", []),
        ("library-path", "ptx", ["-DVARIABLE"]),
        ("data", "fatbin", ["-G", "-DVARIABLE"]),
        ("data", "cubin", ["-G"]),
        ("library", "cubin", ["-G", "-DVARIABLE"]),
        ("link-data", "ptx", []),
    ],
    ids=lambda value: "".join(value) or "plain",
)
def test_each_call_takes_each_format(gpudbg, route, kind, flags):
    expect_checked(gpudbg, route, image(gpudbg, kind, *flags))


def test_a_cubin_gives_the_inline_chain(gpudbg):
    stack = overrun(gpudbg, "data", image(gpudbg, "cubin"))[1]["stack"]
    assert [frame["line"] for frame in stack] == [
        line_of(SCALE, "// the store"),
        line_of(SCALE, "// the call"),
    ]


def test_code_for_one_architecture_alone(gpudbg):
    if int(gpudbg.arch[3:]) < 90:
        pytest.skip("sm_XXa begins with sm_90")
    expect_checked(gpudbg, "data", image(gpudbg, "fatbin", f"-arch={gpudbg.arch}a"))


BY_ARCH = """extern "C" __global__ void k(const float *in, float *out)
{
    out[threadIdx.x] = __CUDA_ARCH__;
}
"""


@pytest.mark.sim_only
@pytest.mark.parametrize(("device", "chosen"), [(75, 750), (86, 800), (90, 900), (120, 900)])
def test_the_ptx_is_that_of_the_code_that_would_run(gpudbg, device, chosen):
    targets = [f"-gencode=arch=compute_{arch},code=[sm_{arch},compute_{arch}]" for arch in (90, 75, 80)]
    fatbin = image(gpudbg, "fatbin", *targets, source=gpudbg.source("by_arch.cu", BY_ARCH), lineinfo=False)
    done, _ = gpudbg.expect_clean(loader(gpudbg, "data", fatbin), sim_arch=device)
    assert done.stdout.split()[-1] == str(chosen)


@pytest.mark.gpu_only
def test_machine_code_alone_runs_unchecked(gpudbg):
    expect_unchecked(gpudbg, "data", image(gpudbg, "cubin", lineinfo=False), "no PTX: add -lineinfo")


# ---- Linking ----


@pytest.mark.parametrize(
    ("route", "kinds", "flags"),
    [
        ("link-data", ("ptx", "ptx"), []),
        ("link-file", ("ptx", "cubin"), ["-DVARIABLE"]),
        ("link-data", ("cubin", "fatbin"), []),
    ],
    ids=lambda value: "".join(value) or "plain",
)
def test_the_drivers_linker(gpudbg, route, kinds, flags):
    # The loader caps its kernel's registers, and a function that it calls may have no more.
    callee = image(gpudbg, kinds[1], *LINKED, "-maxrregcount=40", source=STORE)
    files = image(gpudbg, kinds[0], *LINKED, *flags), callee
    expect_checked(gpudbg, route, *files, at=STORE)


def test_linked_ptx_without_source_lines_keeps_its_own_line_numbers(gpudbg):
    store = image(gpudbg, "ptx", *LINKED, source=STORE, lineinfo=False)
    done, _ = overrun(gpudbg, "link-data", image(gpudbg, "ptx", *LINKED), store)
    assert f"PTX line {line_of(store, 'st.f32')}" in done.stderr


def test_a_cubin_from_nvlink(gpudbg):
    first, second = image(gpudbg, "cubin", *LINKED), image(gpudbg, "cubin", *LINKED, source=STORE)
    linked = gpudbg.builds.compile(tool("nvlink"), first, [second, f"-arch={gpudbg.arch}"], "linked.cubin")
    expect_checked(gpudbg, "data", linked, at=STORE)


def test_nvjitlink_is_made_to_keep_the_ptx(gpudbg):
    library = next(toolkit().glob("lib*/libnvJitLink.so.*"), None) or pytest.skip("needs nvJitLink")
    files = [image(gpudbg, "ptx", *LINKED, source=source, lineinfo=False) for source in (SCALE, STORE)]
    env = {"NVJITLINK": library, "NVJITLINK_ARCH": f"-arch={gpudbg.arch}"}
    assert "st.f32" in overrun(gpudbg, "nvjitlink", *files, env=env)[0].stderr


PLUG_IN_HOST = """#include <dlfcn.h>
int main(int count, char **arguments)
{
    int (*run)(int, char **) = dlsym(dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL), "main");
    return run(count - 1, arguments + 1);
}
"""


@pytest.mark.parametrize("way", ["linked", "by name", "plug-in"])
def test_nvrtc_is_made_to_keep_the_ptx(gpudbg, way):
    library = next(toolkit().glob("lib*/libnvrtc.so.*"), None) or pytest.skip("needs NVRTC")
    flags = {"linked": [], "by name": ["-DBY_NAME"], "plug-in": ["-shared", "-fPIC"]}[way]
    command = [
        gpudbg.cc(FOLDER / "compile.c", *flags, str(library), f"-Wl,-rpath,{library.parent}", driver=False)
    ]
    if way == "plug-in":
        command.insert(0, gpudbg.cc(gpudbg.source("host.c", PLUG_IN_HOST), driver=False))

    def compiled(run, option):
        done = run([*command, SCALE.read_text(), option], log="none")
        assert done.returncode == 0, output_of(done)
        return (gpudbg.folder / "compiled").read_bytes()

    assert compiled(gpudbg.preloaded, "-arch=compute_75") == compiled(gpudbg.plain, "-arch=compute_75")
    compiled(gpudbg.preloaded, f"-arch={gpudbg.arch}")
    assert store_in(SCALE) in places(overrun(gpudbg, "data", "compiled")[1])


# ---- Variables ----

VARIABLES = FOLDER / "variables.cu"


@pytest.mark.parametrize(
    "flags", [[], [*LINKED, FOLDER / "variables_other.cu"]], ids=["one file", "relocatable"]
)
def test_variables_exist_once(gpudbg, flags):
    program = gpudbg.nvcc(VARIABLES, *flags)
    for loading in ("LAZY", "EAGER"):
        done, report = gpudbg.checked([program, "32"], env={"CUDA_MODULE_LOADING": loading})
        assert (done.stdout, alarms(report)) == ("7 10 21 6 142\n", []), output_of(done)
        assert report["coverage"]["checked"] + report["coverage"]["partial"] == 4, output_of(done)

    done, report = gpudbg.checked([program, "33"])
    assert done.stdout == "7 10 21 6 143\n"
    assert [places(finding) for finding in alarms(report)] == [{store_in(VARIABLES)}], output_of(done)

    done, report = gpudbg.checked([program, "32"], kernels="last")
    assert (done.stdout, report["coverage"]["checked"]) == ("7 10 21 6 142\n", 1), output_of(done)


# ---- Options ----


def recording_ptxas(gpudbg, before=""):
    """(a ptxas, the file in which it notes its arguments and its input)."""
    script, record = gpudbg.folder / "ptxas", gpudbg.folder / "record"
    lines = [
        "#!/bin/sh",
        f'{{ echo "$@"; /bin/cat "$1"; }} >> "{record}"',
        before,
        f'exec "{tool("ptxas")}" "$@"',
    ]
    script.write_text("\n".join(lines) + "\n")
    script.chmod(0o755)
    return script, record


def test_stored_ptxas_options_are_kept(gpudbg):
    fatbin = image(gpudbg, "fatbin", "-DVARIABLE", "-maxrregcount=48", "-Xptxas=-O1,-dlcm=cg,--fmad=false")
    ptxas, record = recording_ptxas(gpudbg)
    overrun(gpudbg, "data", fatbin, env=NO_JIT, ptxas=ptxas)
    arguments, ptx = record.read_text().split("\n", 1)
    assert {"-maxrregcount=48", "--opt-level=1", "-dlcm=cg"} <= set(arguments.split())
    assert "mul.rn.f32" in ptx
    assert "mul.f32" not in ptx


@pytest.mark.sim_only
def test_the_programs_jit_options_are_kept(gpudbg):
    ptxas, record = recording_ptxas(gpudbg)
    overrun(gpudbg, "options", image(gpudbg, "ptx"), sim_ptxas=ptxas)
    assert record.read_text().count("-maxrregcount=40") == 2


# ---- A driver that cannot compile the PTX ----


@pytest.mark.parametrize(("route", "flags"), [("data", []), ("library", ["-DVARIABLE"])])
def test_ptxas_stands_in_for_the_drivers_compiler(gpudbg, route, flags):
    expect_checked(gpudbg, route, image(gpudbg, "cubin", *flags), env=NO_JIT | {"CUDA_HOME": toolkit()})


@pytest.mark.parametrize("flags", [[], ["-DVARIABLE"]], ids=["plain", "variable"])
def test_ptx_that_is_too_new(gpudbg, flags):
    version = next(
        line for line in image(gpudbg, "ptx").read_text().splitlines() if line.startswith(".version")
    )
    future = gpudbg.folder / "future.cubin"
    future.write_bytes(image(gpudbg, "cubin", *flags).read_bytes().replace(version.encode(), b".version 9.9"))

    remedy = "cannot compile PTX 9.9 (CUDA_ERROR_UNSUPPORTED_PTX_VERSION): set GPUDBG_PTXAS"
    expect_unchecked(gpudbg, "library", future, remedy, ptxas=tool("ptxas"))
    expect_unchecked(gpudbg, "data", future, "cannot run /no/ptxas: No such file", ptxas="/no/ptxas")

    newer, record = recording_ptxas(gpudbg, f'/bin/sed -i "s/^.version 9.9/{version}/" "$1"')
    env = {"CUDA_HOME": None, "CUDA_PATH": None, "PATH": f"{newer.parent}:{os.environ['PATH']}"}
    expect_checked(gpudbg, "data", future, env=env)
    assert record.read_text().count(".version 9.9") == 1, "the second run did not use the cache"


# ---- Failures ----

HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"


@pytest.mark.parametrize(
    ("route", "text"),
    [
        ("options", HEADER + ".entry k() { frobnicate %r1 }"),
        ("link-data", HEADER + ".entry k() { ret; "),
        ("library", HEADER + ".global .u32 v;\n.entry k() { st.global.u32 [v], %undeclared; }"),
        ("data", HEADER.replace("8.0", "9.9") + ".entry k() { ret; }"),
        ("data", HEADER + ".entry other() { ret; }"),
        ("fatbinary", "not an image"),
        ("path", None),
        ("library-path", None),
    ],
    ids=["syntax", "link", "lazy", "too new", "no such kernel", "junk", "no file", "no library file"],
)
def test_a_failure_keeps_its_code_and_its_log(gpudbg, route, text):
    command = loader(gpudbg, route, gpudbg.source("bad.ptx", text) if text else "missing.ptx")
    plain, checked = gpudbg.plain(command), gpudbg.preloaded(command, exit_code=0)
    assert plain.returncode == 3
    assert (checked.returncode, checked.stdout) == (3, plain.stdout)


def test_an_image_for_another_gpu_is_no_finding(gpudbg):
    other = "-arch=sm_75" if gpudbg.arch != "sm_75" else "-arch=sm_90"
    done, report = gpudbg.checked(loader(gpudbg, "data", image(gpudbg, "cubin", other)))
    assert (done.returncode, done.stdout.split()[0], alarms(report)) == (
        3,
        "CUDA_ERROR_NO_BINARY_FOR_GPU",
        [],
    )
