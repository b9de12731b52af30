"""Describe the first CUDA device that this environment's libcuda.so.1 offers; exit 1 if there is none.

It prints JSON, or with the name of a field, that field alone. Run it as a process of its own, since the
dynamic loader reads LD_LIBRARY_PATH only at start-up.
"""

import ctypes
import json
import sys

COMPUTE_CAPABILITY_MAJOR = 75
COMPUTE_CAPABILITY_MINOR = 76


def describe() -> dict[str, str]:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            raise OSError(f"{function} returned {status}")

    def number(function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        call(function, ctypes.byref(result), *arguments)
        return result.value

    call("cuInit", 0)
    device = number("cuDeviceGet", 0)
    name = ctypes.create_string_buffer(256)
    call("cuDeviceGetName", name, len(name), device)
    major = number("cuDeviceGetAttribute", COMPUTE_CAPABILITY_MAJOR, device)
    minor = number("cuDeviceGetAttribute", COMPUTE_CAPABILITY_MINOR, device)
    version = number("cuDriverGetVersion")
    return {
        "name": name.value.decode(errors="replace"),
        "arch": f"sm_{major}{minor}",
        "cuda": f"{version // 1000}.{version % 1000 // 10}",
    }


if __name__ == "__main__":
    try:
        description = describe()
    except (OSError, AttributeError) as error:
        sys.exit(f"no CUDA device: {error}")
    print(description[sys.argv[1]] if sys.argv[1:] else json.dumps(description))
