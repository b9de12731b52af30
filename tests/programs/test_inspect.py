"""The buffer inspector: GPUDBG_INSPECT, and its calls in gpudbg.h."""

import json
import math
from pathlib import Path

import pytest
from harness import alarms, output_of

FOLDER = Path(__file__).parent / "inspect"
# In the order of gpudbg_type.
TYPES = ["unknown", "f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
RATIO = "opaque_ratio(float const*, float*, float)"


@pytest.fixture
def np(gpudbg):
    """The GPU bundle brings no NumPy, but everywhere else its absence is a failure."""
    return pytest.importorskip("numpy") if gpudbg.gpu else __import__("numpy")


def build(gpudbg, name, *flags):
    return gpudbg.nvcc(FOLDER / f"{name}.cu", f"-I{gpudbg.prefix / 'include'}", *flags)


def run(gpudbg, *arguments, inspect="all", **settings):
    """(finished process, report, device buffers by name)"""
    command = [build(gpudbg, "scenarios"), *map(str, arguments)]
    done, report = gpudbg.checked(command, inspect=inspect, kernels="!opaque*", **settings)
    assert done.returncode == 0, output_of(done)
    assert report["inspection"]["missed_scans"] == 0, output_of(done)
    return done, report, {each.get("name"): each for each in report["buffers"] if not each["host"]}


def blamed(buffers, trouble="nan"):
    return {
        name: each["went_bad"][trouble].get("launch") for name, each in buffers.items() if "went_bad" in each
    }


@pytest.mark.parametrize("checks", [None, "none"])
def test_first_bad_launch_is_found_among_unchecked_kernels(gpudbg, checks):
    done, report, buffers = run(gpudbg, "pipeline", 37, checks=checks)
    assert blamed(buffers) == {"ratios": 5, "output": 6}
    onset = {"count": 1, "first": 37, "launch": 5, "kernel": RATIO, "unsure": False}
    assert buffers["ratios"]["went_bad"] == {"nan": onset}
    first = next(finding for finding in alarms(report) if finding["launch"] == 5)
    assert (first["kind"], first["kernel"], first["buffer"]["number"]) == ("nan", RATIO, 2)
    assert any(frame.get("function", "").startswith("pipeline") for frame in first["host_stack"])
    assert (report["coverage"]["launches"], report["coverage"]["checked"]) == (7, 0 if checks else 4)
    assert (buffers["mystery"]["element"], buffers["mystery"]["scans"]) == ("unknown", 0)
    for text in (done.stderr, gpudbg.cli("report", "checked-1.jsonl").stdout):
        assert "gpudbg: 2 problem buffers:\n    allocation #2 " in text
        assert f"went bad at launch 5, {RATIO}: 1 NaN at element 37\n" in text
        assert '"input": f32[64] after launch 7: min 0, max 63, mean 31.5, std 18.473\n' in text
        assert '"mystery": 256 bytes of unknown type, not scanned\n' in text


def test_clean_twin_has_statistics_and_no_alarm(gpudbg):
    done, report, buffers = run(gpudbg, "pipeline", -1, report="kernel")
    assert not report["findings"] and not blamed(buffers), output_of(done)
    assert buffers["output"]["statistics"]["mean"] == 2
    assert '"ratios": f32[64] after launch 4: min 1, max 1, mean 1, std 0\n' in done.stderr


def test_default_log_is_kept_for_statistics(gpudbg):
    gpudbg.preloaded([build(gpudbg, "scenarios"), "pipeline", "-1"], inspect="#1")
    assert [each["name"] for each in gpudbg.report(*gpudbg.folder.glob("*.jsonl"))["buffers"]] == ["input"]


@pytest.mark.parametrize(
    ("inspect", "names"),
    [(None, []), ("#2", ["ratios"]), (" OUT* ; #1, absent", ["input", "output"]), ("#x", [])],
)
def test_list_chooses_buffers(gpudbg, inspect, names):
    done, _, buffers = run(gpudbg, "pipeline", -1, inspect=inspect)
    assert sorted(buffers) == names
    assert ("matches absent\n" in done.stderr) == (len(names) == 2)
    assert ("#3,weights*" in done.stderr) == (inspect == "#x")


def test_no_launch_is_blamed_for_garbage_masks_or_what_was_there(gpudbg):
    done, report, buffers = run(gpudbg, "innocent", checks="bounds")
    assert not report["findings"] and not blamed(buffers), output_of(done)
    assert buffers["half written"]["statistics"]["nan"] == {"count": 32, "first": 32, "first_indices": [2, 0]}
    assert buffers["masked"]["statistics"]["minus_inf"] == {"count": 32, "first": 1}
    assert buffers["spoiled by the host"]["statistics"]["nan"]["count"] == 1


def test_nan_written_over_garbage_is_told_from_it(gpudbg):
    done, _, buffers = run(gpudbg, "over_garbage")
    assert f"went bad at launch 2, {RATIO}: 1 NaN at element 21 [1, 5]\n" in done.stderr
    assert buffers["half written"]["statistics"]["nan"]["count"] == 33


def test_watched_buffer_is_scanned_though_it_is_no_argument(gpudbg):
    _, report, buffers = run(gpudbg, "indirect", inspect=None)
    assert blamed(buffers, "inf") == {"target": 2}
    assert (buffers["target"]["scans"], buffers["target"]["statistics"]["nan"]["count"]) == (2, 0)
    assert [finding["kind"] for finding in report["findings"]] == ["inf"]


def test_graph_is_inspected_after_each_replay_and_never_in_its_capture(gpudbg):
    done, report, buffers = run(gpudbg, "graph", checks="bounds")
    assert blamed(buffers) == {"ratios": 9, "output": 9}
    assert "last_launch" not in buffers["ratios"]["went_bad"]["nan"]
    assert "went bad in a graph, at one of launches 9 to 10: 1 NaN at element 2\n" in done.stderr
    assert "being captured" in report["findings"][0]["detail"]


def test_streams_neither_wait_for_nor_are_blamed_for_each_other(gpudbg):
    _, report, buffers = run(gpudbg, "streams")
    assert blamed(buffers) == {"ratios": 7}
    assert [finding["launch"] for finding in alarms(report)] == [7]


def test_variable_is_chosen_by_its_name(gpudbg):
    _, _, buffers = run(gpudbg, "variable", inspect="history", checks="none")
    assert blamed(buffers) == {"history": 4}


def test_one_new_nan_is_found_among_thousands_of_old_ones(gpudbg):
    _, report, buffers = run(gpudbg, "large")
    onset, held = buffers["values"]["went_bad"]["nan"], buffers["values"]["statistics"]["nan"]
    assert (onset["launch"], onset["count"], onset["first"]) == (2, 1, 19999)
    assert held == {"count": 9000 - 64 + 1, "first": 100}
    assert ["inspected" in finding["message"] for finding in alarms(report)] == [False]


@pytest.mark.no_device
def test_report_takes_odd_buffer_records(gpudbg):
    records = [
        {"type": "session", "format": "gpudbg-log", "version": 1},
        {"type": "buffer", "id": 1, "label": "\x1b[2J", "element": "f128", "scans": 1, "size": 16},
        {"type": "buffer", "id": 2, "shape": [0, 0], "went_bad": {"nan": {"count": 1, "first": 5}}},
        {"type": "buffer", "id": 3, "element": "f32", "scans": 1, "shape": [1] * 9, "statistics": []},
    ]
    log = gpudbg.folder / "odd.jsonl"
    log.write_text("".join(json.dumps(record | {"session": "a"}) + "\n" for record in records))
    assert "\\x1b[2j: 16 bytes of unknown type" in gpudbg.cli("report", log).stdout.lower()
    assert len(gpudbg.report(log)["buffers"]) == 3


def test_blocks_of_a_pool_are_buffers_of_their_own(gpudbg):
    _, _, buffers = run(gpudbg, "pool", inspect="scratch")
    assert sorted(buffers) == ["input", "next owner", "ratios"]
    assert blamed(buffers) == {"ratios": 3}
    assert buffers["ratios"]["statistics"]["count"] == 64


def test_frees_and_resets_lose_no_result(gpudbg):
    done, report, buffers = run(gpudbg, "lifetimes", quarantine=0)
    assert not report["findings"], output_of(done)
    largest = {name: each["statistics"]["max"] for name, each in buffers.items()}
    assert largest == {"input": 63, "temporary": 126, "before the reset": 63, "after the reset": 63}


def test_log_stays_small_over_many_launches(gpudbg):
    _, _, buffers = run(gpudbg, "many_launches")
    assert (buffers["values"]["scans"], buffers["values"]["statistics"]["min"]) == (300, 299)
    records = map(json.loads, (gpudbg.folder / "checked-1.jsonl").read_text().splitlines())
    logged = [record["launch"] for record in records if record["type"] == "buffer"]
    assert logged == [*range(1, 17), 32, 64, 128, 256, 300]


def test_full_list_still_takes_a_problem(gpudbg):
    done, report, buffers = run(gpudbg, "many_buffers")
    assert (len(report["buffers"]), report["inspection"]["unlisted_buffers"]) == (1001, 101)
    assert blamed(buffers) == {"ratios": 1103}
    assert "leaves out 101 buffers" in done.stderr and "and 990 more" in done.stderr


def test_calls_answer_at_once(gpudbg, np):
    done, report, _ = run(gpudbg, "calls", inspect=None)
    early = next(each for each in report["buffers"] if each["host"])
    assert (early["name"], early["host"], early["went_bad"]["nan"]["first"]) == ("early", True, 1)
    assert np.load(gpudbg.folder / "untyped.npy").tolist() == [7] * 256
    assert "untyped.npy holds plain bytes" in done.stderr


def test_mistakes_are_refused_with_their_cause(gpudbg):
    _, report, _ = run(gpudbg, "mistakes")
    causes = ["no live allocation", "no element type", "a length for each", "room for 64", "too many"]
    causes += ["not aligned", "no path", "No such file", "null pointer", "device memory"]
    for cause, finding in zip(causes, report["findings"], strict=True):
        assert cause in finding["detail"]


@pytest.mark.parametrize("capability", [None, pytest.param(120, marks=pytest.mark.sim_only)])
def test_types_come_from_the_code_and_are_never_guessed(gpudbg, capability):
    """From sm_100 on, nvcc gives no load or store a float's type."""
    program = build(gpudbg, "types", *([f"-arch=compute_{capability}"] if capability else []))
    done, report = gpudbg.checked(program, inspect="all", checks="none", sim_arch=capability)
    assert (done.returncode, len(report["buffers"])) == (0, 58), output_of(done)
    found = {each["name"]: each["element"] + "?" * each.get("sign_unknown", 0) for each in report["buffers"]}
    assert not {name: kind for name, kind in found.items() if kind not in name.split()[0].split("|")}


def samples(np):
    """(type, array) by name. A bf16 array is the f32 one that it stands for."""
    random = np.random.default_rng(5)
    normal = random.standard_normal((37, 129))
    holes = normal.copy()
    holes[5, 100], holes[30, 2], holes[31, 7], holes[2, 1], holes[36, 128] = [np.nan, np.nan, np.inf] + [
        -np.inf
    ] * 2
    largest = np.finfo("f8").max
    outlier = normal.copy()
    outlier[0, 0] = 1e12
    doubles = {
        "holes": holes,
        "narrow": 1e15 + normal.round(),
        "huge": largest * random.uniform(-1, 1, (3, 50)),
        "largest": np.full((2, 300), largest),
        "opposed": np.array([[largest, -largest]]),
        "tiny": 1e-300 * normal,
        "subnormal": 1e-310 * normal[:2],
        "scattered": normal[:4] * 10.0 ** random.integers(-300, 300, (4, 129)),
        "outlier": outlier,
        "single": np.array([[-2.5]]),
        "hopeless": np.full((1, 5), np.nan),
        "empty": np.zeros((0, 3)),
    }
    found = {name: ("f64", array) for name, array in doubles.items()}
    found["f32"] = "f32", holes.astype("f4")
    found["long"] = "f32", (1e6 + random.standard_normal((300, 501))).astype("f4")
    found["f16"] = "f16", np.arange(1 << 16, dtype="u2").view("f2").reshape(256, 256)
    found["bf16"] = "bf16", (np.arange(1 << 16, dtype="u4") << 16).view("f4").reshape(256, 256)
    for name in TYPES[5:]:
        limits = np.iinfo(f"{name[0]}{int(name[1:]) // 8}")
        found[name] = name, random.integers(limits.min, limits.max, (7, 41), limits.dtype, endpoint=True)
    return found


def expect_statistics(np, found, array):
    """`found` is as in the JSON report. NumPy sums in extended precision, where no double overflows."""
    flat = array.ravel()
    finite = flat[np.isfinite(flat)]
    assert (found["count"], found["finite"]) == (flat.size, finite.size)
    for key, test in {"nan": np.isnan, "plus_inf": np.isposinf, "minus_inf": np.isneginf}.items():
        places = np.flatnonzero(test(flat))
        assert (found[key]["count"], found[key].get("first", 0)) == (places.size, [*places, 0][0])
    if not finite.size:
        assert all(math.isnan(found.get(key, math.nan)) for key in ("min", "max", "mean", "std"))
        return
    for key, wanted in {"min": finite.min(), "max": finite.max()}.items():
        assert (
            float(found[key]) == float(wanted) if isinstance(found[key], float) else int(found[key]) == wanted
        )
    wide = finite.astype(np.longdouble)
    deviation = float((wide - wide[0]).std())
    assert found["std"] == pytest.approx(deviation, rel=1e-12, abs=1e-323)
    assert found["mean"] == pytest.approx(float(wide.mean()), rel=1e-15, abs=deviation * 1e-13)


def printed_statistics(line):
    words = line.split()
    found = dict(zip(["count", "finite"], map(int, words[1:3]), strict=True))
    found |= zip(["min", "max", "mean", "std"], map(float.fromhex, words[3:7]), strict=True)
    for key, at in {"nan": 7, "plus_inf": 9, "minus_inf": 11}.items():
        found[key] = {"count": int(words[at]), "first": int(words[at + 1])}
    return found


@pytest.mark.filterwarnings("ignore:invalid value")
def test_statistics_and_saved_files_match_numpy(gpudbg, np):
    arrays, arguments = samples(np), []
    for name, (kind, array) in arrays.items():
        ((array.view("u4") >> 16).astype("u2") if kind == "bf16" else array).tofile(gpudbg.folder / name)
        arguments += [name, TYPES.index(kind), *array.shape]
    done, _, buffers = run(gpudbg, "files", *arguments, inspect=None)
    lines = iter(done.stdout.splitlines())
    for name, (kind, array) in arrays.items():
        print(name)
        assert (buffers[name]["element"], buffers[name]["shape"]) == (kind, list(array.shape))
        for found in (buffers[name]["statistics"], *(printed_statistics(next(lines)) for _ in range(2))):
            expect_statistics(np, found, array)
        saved = np.load(gpudbg.folder / f"{name}.npy")
        assert (saved.dtype, saved.shape, saved.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert buffers["holes"]["statistics"]["nan"]["first_indices"] == [5, 100]
