#!/usr/bin/env python3
"""The Python peers, for compare/foreign.rs, which describes the requests."""

import sys
import time

import cpu
import opencl
import works


def prepare(name: str, kind: str, rows: int, cols: int) -> list[cpu.Idiom]:
    if name.startswith("opencl-"):
        return opencl.idioms(int(name.removeprefix("opencl-")), rows)
    return cpu.idioms(name, works.prepare(name, kind, rows, cols))


def describe(idiom: cpu.Idiom) -> str:
    idiom.run()
    return f"{idiom.column}:{' '.join(map(str, works.probes(idiom.result())))};"


def seconds(idiom: cpu.Idiom, count: int) -> float:
    run, start = idiom.run, time.perf_counter()
    for _ in range(count):
        run()
    idiom.result()
    return time.perf_counter() - start


def main() -> None:
    idioms: list[cpu.Idiom] = []
    for line in sys.stdin:
        match line.split():
            case ["prepare", name, kind, rows, cols]:
                idioms.clear()
                idioms = prepare(name, kind, int(rows), int(cols))
                print("".join(map(describe, idioms)), flush=True)
            case ["time", index, count]:
                print(seconds(idioms[int(index)], int(count)), flush=True)


if __name__ == "__main__":
    main()
