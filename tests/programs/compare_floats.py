"""compare_floats.py GPUDBG [FILE.cu...]: counts the float sums that ptxas fuses otherwise in a checked clone.

By default it takes the benchmarks and the math functions. It needs nvcc, ptxas and cuobjdump on the PATH.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from assembling import ptx_tool
from machine_code import compare_clones, expressions

HERE = Path(__file__).parent


def compare(command, source):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["nvcc", "-arch=sm_90", "-ptx", source, "-o", f"{folder}/module.ptx"], check=True)
        ptx = Path(folder, "module.ptx").read_text()
    compared = compare_clones(expressions(ptx_tool(command, "instrument", ptx)))
    for variant in ("cheap", "exact"):
        own = [found for name, found in compared.items() if name.startswith(f"__gpudbg_{variant}")]
        sums, differing, unmatched = (sum(len(found[part]) for found in own) for part in range(3))
        print(f"{Path(source).name}, {variant}: {sums} sums, {differing} differ, {unmatched} have no match")
    for name, found in compared.items():
        if found.differing:
            print(f"  {name}: {sorted(found.differing)}")


if __name__ == "__main__":
    for path in sys.argv[2:] or [*sorted((HERE.parent / "bench").glob("*.cu")), HERE / "checks/math.cu"]:
        compare(sys.argv[1], path)
