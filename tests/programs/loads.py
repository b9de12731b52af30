"""Builds device code from loading/, and runs it through loading/loader.c."""

from pathlib import Path

from harness import alarms, line_of, output_of, places

FOLDER = Path(__file__).resolve().parent / "loading"
SCALE, STORE = FOLDER / "scale.cu", FOLDER / "store.cu"
THREADS = 32


def image(gpudbg, kind, *flags, source=SCALE, lineinfo=True):
    """`kind` is ptx, cubin or fatbin."""
    return gpudbg.nvcc(source, f"-{kind}", *flags, lineinfo=lineinfo, name=f"{source.stem}.{kind}")


def loader(gpudbg, route, *files, blocks=1, threads=THREADS, inputs=THREADS, outputs=THREADS):
    program = gpudbg.cc(FOLDER / "loader.c")
    return [program, route, *map(str, (blocks, threads, inputs, outputs)), *files]


def numbers(done):
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def store_in(source):
    return source.name, line_of(source, "// the store")


def overrun(gpudbg, route, *files, **settings):
    """(finished process, its one finding) when scale.cu's last thread writes past the end."""
    done, report = gpudbg.checked(loader(gpudbg, route, *files, outputs=THREADS - 1), **settings)
    assert [finding["kind"] for finding in alarms(report)] == ["oob"], output_of(done)
    assert numbers(done) == [3 * i for i in range(THREADS - 1)]
    return done, alarms(report)[0]


def expect_same(gpudbg, command, **settings):
    """Its one launch is checked, at least in part, with nothing found and nothing changed."""
    plain = gpudbg.plain(command, **settings | {"sim_ptxas": None})
    done, report = gpudbg.checked(command, **settings)
    assert (plain.returncode, done.returncode, alarms(report)) == (0, 0, []), output_of(done)
    assert report["coverage"]["checked"] + report["coverage"]["partial"] == 1, output_of(done)
    assert done.stdout == plain.stdout
    return done


def expect_checked(gpudbg, route, *files, at=SCALE, **settings):
    """The overrun is found at the store in `at`, and with room enough the run is clean."""
    finding = overrun(gpudbg, route, *files, **settings)[1]
    assert store_in(at) in places(finding)
    done = expect_same(gpudbg, loader(gpudbg, route, *files), **settings | {"sim_ptxas": None})
    assert numbers(done) == [3 * i for i in range(THREADS)]
    return finding


def expect_unchecked(gpudbg, route, file, reason, **settings):
    done, report = gpudbg.checked(loader(gpudbg, route, file), **settings)
    assert (done.returncode, report["coverage"]["checked"]) == (0, 0), output_of(done)
    assert numbers(done) == [3 * i for i in range(THREADS)]
    assert reason in done.stderr
