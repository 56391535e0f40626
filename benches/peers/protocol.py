"""Answers the requests that compare/foreign.rs describes."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import works


@dataclass
class Idiom:
    """`run` does the work once; `result` waits for it, and returns what it gave."""

    column: str
    run: Callable[[], Any]
    result: Callable[[], Any]


def describe(idiom: Idiom) -> str:
    idiom.run()
    return f"{idiom.column}:{' '.join(map(str, works.probes(idiom.result())))};"


def seconds(idiom: Idiom, count: int) -> float:
    run, start = idiom.run, time.perf_counter()
    for _ in range(count):
        run()
    idiom.result()
    return time.perf_counter() - start


def serve(prepare: Callable[[str, str, int, int], list[Idiom]]) -> None:
    idioms: list[Idiom] = []
    for line in sys.stdin:
        match line.split():
            case ["prepare", name, kind, rows, cols]:
                idioms.clear()
                idioms = prepare(name, kind, int(rows), int(cols))
                print("".join(map(describe, idioms)), flush=True)
            case ["time", index, count]:
                print(seconds(idioms[int(index)], int(count)), flush=True)
