"""gpudbg ptx lint.

Each rule has RULE.fails.ptx and RULE.passes.ptx in tests/lint. In the first, `// error` or `// warning` marks
every line that the rule must report, and nothing else may be reported.
"""

import json
import random
import re

import pytest
from assembling import assemble
from harness import ROOT

pytestmark = pytest.mark.no_device

EXAMPLES = ROOT / "tests/lint"
RULES = sorted({path.name.partition(".")[0] for path in EXAMPLES.glob("*.ptx")})
HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
RACE = """\
__global__ void k(int *out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = out[threadIdx.x];
  out[threadIdx.x] = tile[threadIdx.x ^ 1];
}
"""


def lint(gpudbg, path="-", stdin=""):
    done = gpudbg.cli("ptx", "lint", "--format", "json", path, stdin=stdin)
    report = json.loads(done.stdout)
    severities = [found["severity"] for found in report["diagnostics"]]
    assert (report["errors"], report["warnings"]) == (severities.count("error"), severities.count("warning"))
    assert (done.returncode, done.stderr) == (1 if report["errors"] else 0, "")
    return report["diagnostics"]


def brief(diagnostics):
    return [(found["line"], found["severity"], found["rule"]) for found in diagnostics]


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_reports_the_marked_lines(gpudbg, rule):
    path = EXAMPLES / f"{rule}.fails.ptx"
    marks = [re.search(r"// (error|warning)$", line) for line in path.read_text().splitlines()]
    expected = [(number, mark[1], rule) for number, mark in enumerate(marks, 1) if mark]
    assert expected
    assert brief(lint(gpudbg, path)) == expected
    assert f"`{rule}`" in (ROOT / "docs/lint.md").read_text()


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_leaves_correct_code_alone(gpudbg, rule):
    path = EXAMPLES / f"{rule}.passes.ptx"
    assert lint(gpudbg, path) == []
    assembled = assemble(path.read_text(), "sm_80")
    assert assembled.returncode == 0, assembled.stderr


@pytest.mark.parametrize("module", sorted((ROOT / "tests/ptx").glob("*.ptx")), ids=lambda path: path.stem)
def test_awkward_modules_have_no_error(gpudbg, module):
    assert [found for found in lint(gpudbg, module) if found["severity"] == "error"] == []


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("", [(1, "error", "missing-header")]),
        (".target sm_80\n", [(1, "error", "missing-header")]),
        (".version 8.0\n.target sm_80\n", [(2, "warning", "missing-header")]),
        (".target sm_80\n.version 8.0\n.address_size 64\n", [(2, "error", "inconsistent-header")]),
        (".version 8.0\n.target sm_90\n.address_size 32\n", [(3, "error", "inconsistent-header")]),
    ],
)
def test_lint_goes_on_after_a_bad_header(gpudbg, header, expected):
    body = ".entry k()\n{\nbra A;\n}\n"
    last = (header.count("\n") + 3, "error", "undefined-label")
    assert brief(lint(gpudbg, stdin=header + body)) == [*expected, last]


def test_text_names_the_place_the_source_and_the_rule(gpudbg):
    module = HEADER + '.file 1 "a\\033.cu"\n.entry k()\n{\n.loc 1 7 3\n  bra A;\n}\n'
    done = gpudbg.cli("ptx", "lint", "-", stdin=module)
    assert done.stdout == "<stdin>:8:3: error: label 'A' is not defined (at a\\x1b.cu:7) [undefined-label]\n"


@pytest.mark.parametrize("kind", ["-cubin", "-fatbin"])
def test_a_binary_is_reported_at_its_source(gpudbg, kind):
    source = gpudbg.source("two words.cu", RACE)
    binary = gpudbg.nvcc(source, kind)
    (found,) = lint(gpudbg, binary)
    assert (found["rule"], found["module"], found["function"]) == ("shared-race", 1, "_Z1kPi")
    assert (found["source"]["file"].endswith("two words.cu"), found["source"]["line"]) == (True, 4)
    (result,) = json.loads(gpudbg.cli("ptx", "lint", "--format=sarif", binary).stdout)["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"].endswith("two%20words.cu"), place["region"]["startLine"]) == (
        True,
        4,
    )


def test_sarif_says_what_json_does(gpudbg):
    path = EXAMPLES / "divergent-barrier.fails.ptx"
    done = gpudbg.cli("ptx", "lint", "--format=sarif", path)
    log = json.loads(done.stdout)
    (run,) = log["runs"]
    rules = [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert (done.returncode, log["version"], sorted(rules)) == (1, "2.1.0", RULES)
    for result, found in zip(run["results"], lint(gpudbg, path), strict=True):
        assert result["ruleId"] == rules[result["ruleIndex"]] == found["rule"]
        assert (result["level"], result["message"]["text"]) == (found["severity"], found["message"])
        assert result["locations"][0]["physicalLocation"] == {
            "artifactLocation": {"uri": path.as_uri()},
            "region": {"startLine": found["line"], "startColumn": found["column"]},
        }


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [(["--format", "xml", "-"], "expected text, json or sarif"), (["absent.ptx"], "No such file")],
)
def test_trouble_is_not_a_finding(gpudbg, arguments, complaint):
    done = gpudbg.cli("ptx", "lint", *arguments)
    assert (done.returncode, done.stdout, complaint in done.stderr) == (2, "", True)


@pytest.mark.parametrize("rule", ["divergent-barrier", "shared-race", "type-mismatch", "undefined-label"])
def test_mangled_text_still_gets_a_report(gpudbg, rule):
    chooser = random.Random(rule)
    words = re.findall(r"\s+|[\w%.]+|.", (EXAMPLES / f"{rule}.fails.ptx").read_text())
    for _ in range(25):
        mangled = [chooser.choice(words) if chooser.random() < 0.01 else word for word in words]
        assert {found["rule"] for found in lint(gpudbg, stdin="".join(mangled))} <= set(RULES)
