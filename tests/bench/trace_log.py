"""Prints a log of COUNT traced launches, for timing `gpudbg report`: trace_log.py COUNT > big.jsonl"""

import json
import random
import sys

KERNELS, BUFFERS, STREAMS = 200, 10_000, 8


def main(count: int) -> None:
    choose = random.Random(1).randrange
    print(json.dumps({"type": "session", "format": "gpudbg-log", "version": 1, "session": "s"}))
    for number in range(1, count + 1):
        launch = {"type": "operation", "session": "s", "id": number, "kind": "kernel", "launch": number}
        launch |= {"name": f"kernel{choose(KERNELS)}(float*, int)", "stream": choose(STREAMS)}
        launch |= {"grid": [64, 1, 1], "block": [256, 1, 1], "time_ns": number * 10_000}
        launch |= {"start_ns": number * 10_000, "duration_ns": choose(10_000)}
        launch |= {"reads": [f"#{choose(BUFFERS)}" for _ in range(2)], "writes": [f"#{choose(BUFFERS)}"]}
        print(json.dumps(launch, separators=(",", ":")))


if __name__ == "__main__":
    main(int(sys.argv[1]))
