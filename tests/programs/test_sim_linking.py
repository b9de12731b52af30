"""`gpudbg run --sim` on programs as their own builds link them."""

import re
from pathlib import Path

import pytest
from builds import tool, toolkit
from harness import marked, output_of, places

pytestmark = [pytest.mark.sim_only, pytest.mark.unsanitized]

FOLDER = Path(__file__).with_name("simulator")
SOURCE = FOLDER / "linking.cu"
LIBRARY = ["-DLIBRARY", "-shared", "-Xcompiler=-fPIC"]
NVIDIAS = toolkit() / "lib64"
RPATH = f"--disable-new-dtags,-rpath,{NVIDIAS}"


def build(gpudbg, *flags):
    """With nvcc's default runtime, the static one, unless `flags` choose."""
    return gpudbg.builds.compile(tool("nvcc"), SOURCE, ["-arch=sm_90", "-lineinfo", *flags])


def run(gpudbg, *command):
    return gpudbg.cli("run", "--sim", "--log", "run.jsonl", "--", *command)


def stripped(gpudbg, file):
    assert gpudbg.plain(["strip", file, "-o", "stripped"]).returncode == 0
    return gpudbg.folder / "stripped"


def test_static_runtimes_in_a_program_and_in_libraries_that_come_and_go(gpudbg):
    library = build(gpudbg, *LIBRARY)
    copy = gpudbg.folder / "copy.so"
    copy.write_bytes(library.read_bytes())
    done = run(gpudbg, build(gpudbg), library, copy, library)
    assert (done.returncode, done.stdout) == (0, "46\n" * 4), output_of(done)
    assert gpudbg.report("run.jsonl")["coverage"]["checked"] == 4


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-fsanitize=address"], ["-fsanitize=thread"]])
def test_a_bug_is_found_in_a_library_that_the_program_needs(gpudbg, flags):
    main = gpudbg.source("main.c", "int run(int); int main(void) { return run(5) != 46; }")
    done = run(gpudbg, gpudbg.cc(main, build(gpudbg, *LIBRARY), *flags, driver=False))
    assert done.returncode == 66, output_of(done)
    (finding,) = gpudbg.report("run.jsonl")["findings"]
    assert (SOURCE.name, marked(SOURCE)[1]) in places(finding)


def test_a_stripped_runtime_is_named_and_fails_the_run(gpudbg):
    library = stripped(gpudbg, build(gpudbg, *LIBRARY))
    done = run(gpudbg, build(gpudbg), library)
    assert (done.returncode, done.stdout.split()[0]) == (2, "46"), output_of(done)
    assert f"simulator: {library} has a CUDA runtime that the simulator cannot replace" in done.stderr


def test_a_stripped_runtime_that_is_never_called_is_harmless(gpudbg):
    library = stripped(gpudbg, build(gpudbg, *LIBRARY))
    done = run(gpudbg, "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library}" {build(gpudbg)}')
    assert (done.returncode, done.stdout, "simulator:" in done.stderr) == (0, "46\n", False), output_of(done)


CREATE = """
#include <dlfcn.h>
int cudaFree(void *), cublasCreate_v2(void **);
int main(int count, char **paths) {
    void *handle;
#ifdef LINKED
    return cudaFree(0) || cublasCreate_v2(&handle);
#else
    int (*release)(void *) = dlsym(dlopen(paths[1], RTLD_NOW), "cudaFree");
    int (*create)(void **) = dlsym(dlopen(paths[2], RTLD_NOW), "cublasCreate_v2");
    return release(0) || create(&handle);
#endif
}
"""


@pytest.mark.parametrize("flags", [[], ["-DLINKED", f"-L{NVIDIAS}", "-lcudart", "-lcublas", f"-Wl,{RPATH}"]])
def test_ours_win_over_a_full_path_and_an_rpath(gpudbg, flags):
    program = gpudbg.cc(gpudbg.source("create.c", CREATE), *flags, driver=False)
    done = run(gpudbg, program, NVIDIAS / "libcudart.so.13", NVIDIAS / "libcublas.so.13")
    assert (done.returncode, "simulator:" in done.stderr) == (0, False), output_of(done)


@pytest.mark.parametrize("name", ["libcudart.so.13", "libcublas.so.13"])
def test_every_public_call_exists_so_that_programs_load(gpudbg, name):
    def exports(file):
        listing = gpudbg.plain(["nm", "-D", "--defined-only", file]).stdout
        return set(re.findall(r" T ((?:cuda|cublas)\w+)", listing))

    theirs = exports(NVIDIAS / name)
    assert len(theirs) > 400
    assert {
        call for call in theirs - exports(gpudbg.simulator / name) if not re.search("bdmm|Backdoor", call)
    } == set()


def test_a_programs_own_wrapper_of_a_call_is_left_alone(gpudbg):
    text = """#include <dlfcn.h>
        int cudaFree(void *pointer) { return !dlopen(0, RTLD_NOW); }
        int main(void) { return cudaFree("not the device's"); }"""
    assert run(gpudbg, gpudbg.cc(gpudbg.source("own.c", text), driver=False)).returncode == 0


def test_a_kernel_with_no_ptx_is_named_and_fails_the_run(gpudbg):
    done = run(gpudbg, gpudbg.builds.compile(tool("nvcc"), SOURCE, ["-gencode=arch=compute_90,code=sm_90"]))
    assert done.returncode == 2, output_of(done)
    assert "simulator: cannot run the kernel count_up(int*): it has no PTX" in done.stderr
    assert "simulator: cannot run the machine code of count_up(int*)" in done.stderr


def test_cuda_12_has_its_own_structs_and_calls(gpudbg):
    program = gpudbg.cc(FOLDER / "cuda12.c", f"-L{gpudbg.simulator}", "-l:libcudart.so.12", driver=False)
    done = run(gpudbg, program)
    assert (done.returncode, done.stdout) == (0, "12 1000000 9 8 232448 1\n"), output_of(done)


def test_a_program_that_is_started_through_the_loader(gpudbg):
    done = run(gpudbg, "/lib64/ld-linux-x86-64.so.2", build(gpudbg))
    assert (done.returncode, done.stdout) == (0, "46\n"), output_of(done)
