"""Puts the benchmarks' output in docs/benchmarks.md, sums it up in docs/performance.md and README.md,
and draws docs/speed.svg: `report.py OUTPUT COMMIT`."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

from matplotlib import rcParams
from matplotlib.figure import Figure

ROOT = Path(__file__).parent.parent
# The tables that the summary covers, and the geometric mean that we aim at against each peer.
SUMMED = ("Statements on Cpu", "Other element types", "Other layouts", "Whole tasks")
TARGETS = {
    "ndarray operators": 8.0,
    "ndarray `Zip`": 2.0,
    "candle": 4.0,
    "NumPy": 4.0,
    "Eigen": 1.5,
    "JAX": 1.2,
}
# Each kind of work in the headline: its tables, and a pattern that its rows' labels match.
KINDS = {
    "element-wise statements, 3² to 4096²": (SUMMED[:3], ""),
    "whole tasks, such as Adam and stencils": (SUMMED[3:], ""),
    "layer norm and softmax": (("Fused rows",), ""),
    "square matrix products": (("Products on Cpu",), ""),
    "solvers and decompositions": (("Solvers on Cpu", "Decompositions"), ""),
    "Fourier transforms": (("Transforms on Cpu",), ""),
    "sorting and selection": (("Order on Cpu",), ""),
    "small matrices on `Stack`": (
        tuple(f"{work} on Stack, 16 at a time" for work in ("Statements", "Products", "Solvers")),
        "",
    ),
    "GPT-2 and BERT": (("Whole models", "A BERT encoder"), "GPT-2|^32×128"),
    "ResNet-18": (("Whole models",), "ResNet"),
    "quantised Llamas, one token": (("Quantised Llamas",), "token"),
    "quantised Llamas, a prompt": (("Quantised Llamas",), "prompt"),
    "training a transformer and ResNet-18": (("Gradients",), "transformer|ResNet"),
}


def elements(label: str) -> int:
    rows, cols = re.findall(r"(\d+)(?:²|×(\d+))", label)[-1]
    return int(rows) * int(cols or rows)


def ratios_by_peer(
    output: str, tables: tuple[str, ...], counts: Callable[[str], object]
) -> dict[str, list[float]]:
    """Each peer's ratios in the rows whose labels count, for the greatest mean first."""
    ratios = defaultdict(list)
    for section in output.split("\n### "):
        title, *lines = section.splitlines()
        if title in tables:
            head, _, *rows = [line[1:-1].split("|") for line in lines if line.startswith("|")]
            for row in (row for row in rows if "**" not in row[0] and counts(row[0].strip())):
                for peer, cell in zip(head[3:], row[3:], strict=True):
                    if peer.strip() != "copy" and cell.strip() != "–":
                        ratios[peer.strip()].append(float(cell))
    return dict(sorted(ratios.items(), key=lambda entry: -geometric_mean(entry[1])))


def summary(ratios: dict[str, list[float]], large: dict[str, list[float]]) -> str:
    lines = ["| peer | all sizes | from 100² up | target | rows | rows under 0.95 | worst row |"]
    lines.append("|---|--:|--:|--:|--:|--:|--:|")
    for peer, row in ratios.items():
        lost = sum(ratio < 0.95 for ratio in row)
        cells = f"{TARGETS.get(peer, '')} | {len(row)} | {lost} | {min(row):.2f}"
        means = f"{geometric_mean(row):.2f} | {geometric_mean(large[peer]):.2f}"
        lines.append(f"| {peer} | {means} | {cells} |")
    return "\n".join(lines)


def headline(output: str) -> str:
    lines = ["| work | strongest peer | geometric mean | worst row |", "|---|---|--:|--:|"]
    for work, (tables, pattern) in KINDS.items():
        ratios = ratios_by_peer(output, tables, re.compile(pattern).search)
        most = max(map(len, ratios.values()))
        peer, row = [entry for entry in ratios.items() if 2 * len(entry[1]) >= most][-1]
        lines.append(f"| {work} | {peer} | {geometric_mean(row):.2f} | {min(row):.2f} |")
    return "\n".join(lines)


def machine(output: str, commit: str) -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    processor = f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return f"All figures are of commit {commit}, on {processor}. {output.splitlines()[0]}"


def draw(ratios: dict[str, list[float]]) -> None:
    rcParams.update({"svg.hashsalt": "fusemat", "svg.fonttype": "none"})
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(ratios.values()):
        mean = geometric_mean(row)
        axes.plot(row, [place] * len(row), "|", color="#0072b2", alpha=0.4, markersize=9)
        axes.plot(mean, place, "o", color="#d55e00")
    names = (f"{peer.replace('`', '')}  {geometric_mean(row):.1f}×" for peer, row in ratios.items())
    axes.set_yticks(range(len(ratios)), list(names))
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("peer's time over fusemat's, from 100² up: rows (|), geometric mean (●)")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    figure.savefig(ROOT / "docs/speed.svg", metadata={"Date": None, "Creator": None})


def replace(page: str, part: str, text: str) -> None:
    """Replaces what stands between two comments that name the part."""
    mark = f"<!-- {part}, from benches/run -->"
    before, _, after = (ROOT / page).read_text().split(mark)
    (ROOT / page).write_text(f"{before}{mark}\n{text.strip()}\n\n{mark}{after}")


def main() -> None:
    output = Path(sys.argv[1]).read_text()
    # On small matrices a Python peer's time is mostly its interpreter's.
    ratios = ratios_by_peer(output, SUMMED, bool)
    large = ratios_by_peer(output, SUMMED, lambda label: elements(label) >= 100 * 100)
    for page in ("README.md", "docs/performance.md"):
        replace(page, "headline", headline(output))
    replace("docs/performance.md", "summary", summary(ratios, large))
    replace("docs/performance.md", "machine", machine(output, sys.argv[2]))
    # Each OpenCL runtime has a process of its own, and each process prints this line first.
    banner = output.splitlines()[0]
    replace("docs/benchmarks.md", "tables", output.replace(f"{banner}\n", ""))
    draw(large)


if __name__ == "__main__":
    main()
