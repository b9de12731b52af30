"""Compiles the tests' programs, each once, however many tests and workers ask for it."""

import fcntl
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

HEADER_SUFFIXES = {".h", ".cuh"}


@functools.cache
def tool(name):
    """The path of a CUDA toolkit program: in CUDA_HOME, else on the PATH."""
    home = os.environ.get("CUDA_HOME")
    path = (home and shutil.which(name, path=Path(home) / "bin")) or shutil.which(name)
    assert path, f"{name} is neither in CUDA_HOME nor on the PATH"
    return Path(path)


def toolkit():
    return tool("nvcc").resolve().parent.parent


@functools.cache
def version_of(compiler):
    return subprocess.run([compiler, "--version"], capture_output=True, check=True).stdout


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class Builds:
    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)

    def source(self, name, text):
        """A file called `name` that holds `text`, at the same path every time."""
        return self._once(digest(name, text), name, lambda draft: draft.write_text(text))

    @functools.cached_property
    def strict_ptxas(self):
        return self._ptxas_script("strict-ptxas")

    @functools.cached_property
    def quick_ptxas(self):
        return self._ptxas_script("quick-ptxas")

    def _ptxas_script(self, name):
        """See the script of that name, with `.in`."""
        text = Path(__file__).with_name(f"{name}.in").read_text()

        def make(draft):
            draft.write_text(text.replace("@PTXAS@", shlex.quote(str(tool("ptxas")))))
            draft.chmod(0o755)

        return self._once(digest(text, tool("ptxas"), version_of(tool("ptxas"))), name, make)

    def compile(self, compiler, source, flags, name=None):
        """The compiler's output. The key covers the source, the headers beside it and any Path in `flags`."""
        source = Path(source).resolve()
        headers = sorted(path for path in source.parent.iterdir() if path.suffix in HEADER_SUFFIXES)
        inputs = [source, *headers, *(flag for flag in flags if isinstance(flag, Path) and flag.is_file())]
        key = digest(version_of(compiler), source, flags, [path.read_bytes() for path in inputs])

        def make(draft):
            command = [compiler, source, *flags, "-o", draft]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            assert done.returncode == 0, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}"

        return self._once(key, name or source.stem, make)

    def _once(self, key, name, make):
        folder = self.folder / key
        folder.mkdir(exist_ok=True)
        with open(folder / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / name).exists():
                make(folder / f"draft-{name}")
                (folder / f"draft-{name}").rename(folder / name)
        return folder / name
