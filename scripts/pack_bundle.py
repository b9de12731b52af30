"""Pack an installed gpudbg with its whole-program tests, and this Python's pytest, for gpu-check."""

import argparse
import importlib.metadata
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COPIED = [
    "examples",
    "tests",
    "pyproject.toml",
    "scripts/bench",
    "scripts/bench_code.py",
    "scripts/bench_runs.py",
    "scripts/bench_tables.py",
    "scripts/device.py",
    "scripts/record_outcomes.py",
]
MOST_MIB = 50


def commit() -> str:
    command = ["git", "-C", str(ROOT), "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, target)


def files_under(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]


def strip(folder: Path) -> None:
    programs = [path for path in files_under(folder) if path.read_bytes().startswith(b"\x7fELF")]
    subprocess.run(["strip", "--strip-debug", *programs], check=True)


def vendor_pytest(folder: Path) -> None:
    """Leaves out compiled modules, which suit only this Python; their sources come too."""
    pins = (ROOT / "scripts/requirements/pytest.txt").read_text().splitlines()
    for name in [pin.partition("==")[0] for pin in pins if "==" in pin]:
        for file in importlib.metadata.files(name) or []:
            if file.parts[0] != ".." and file.suffix not in (".pyc", ".so"):
                copy(Path(file.locate()), folder / file)


def pack(prefix: Path, bundle: Path) -> None:
    if (bundle / "COMMIT").exists():
        shutil.rmtree(bundle)
    elif bundle.exists():
        sys.exit(f"{bundle} exists and is not a bundle")
    bundle.mkdir(parents=True)
    (bundle / "COMMIT").write_text(commit() + "\n")
    for name in COPIED:
        copy(ROOT / name, bundle / name)
    copy(ROOT / "scripts/gpu-check", bundle / "gpu-check")
    copy(prefix, bundle / "install")
    strip(bundle / "install")
    vendor_pytest(bundle / "vendor")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where gpudbg is installed")
    parser.add_argument("bundle", type=Path, help="the folder to make")
    given = parser.parse_args()
    try:
        pack(given.prefix, given.bundle)
    except importlib.metadata.PackageNotFoundError as error:
        sys.exit(f"{error}: install scripts/requirements/pytest.txt, as scripts/test does")
    mib = sum(path.stat().st_size for path in files_under(given.bundle)) / 2**20
    if mib >= MOST_MIB:
        sys.exit(f"{given.bundle} has {mib:.0f} MiB, and must stay under {MOST_MIB}")
    print(f"{given.bundle} is ready ({mib:.1f} MiB). On the GPU machine, run {given.bundle}/gpu-check")


if __name__ == "__main__":
    main()
