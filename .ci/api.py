"""Compares the public API with .ci/api.txt: `api.py DOC_FOLDER [--record]`.

A line is one feature, item, field, variant, method or impl, as rustdoc shows it. A line that is
gone or changed is a break. New lines only need `--record`, which never drops one.

It also checks that a search of src/ for `fn NAME` finds each function that is not a row of a table.
"""

import html
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
BASELINE = ROOT / ".ci/api.txt"
# Other crates implement these, so a new required item breaks them too.
OPEN_TRAITS = {"CloneMatrix", "Custom", "DebugMatrix", "Device", "ScalarAssign", "device::Task"}
# The tables whose rows become methods: an API line of one, and how src/ spells that row.
TABLES = {
    r"Elementwise: fn ": r"\b{name}: \w+ => ",  # element-wise functions and comparisons
    r": pub fn try_\w+_assign\(": r'\b{name} "\S+="',  # the operators' checked twins
}


def plain(markup: str) -> str:
    markup = re.sub(
        r"<summary.*?</summary>|<a[^>]*notable-traits.*?</a>", "", markup, flags=re.DOTALL
    )
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup.replace("<div", " <div"))).split())


def declarations(name: str, page: str) -> Iterator[str]:
    page = page.split('<h2 id="blanket-implementations')[0]
    page = re.sub('<h2 id="deref-methods.*?(?=<h2 id="trait-impl)', "", page, flags=re.DOTALL)
    for markup in re.findall('<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL):
        head = plain(markup).split("{")[0].strip()
        yield f"{name}: {head}"
        if name in OPEN_TRAITS:
            sections = page.split('id="impl')[0].split("<h2 ")
            own = "".join(section for section in sections if section.startswith('id="required-'))
            required = re.findall(r'id="(?:tymethod|associated\w+)\.(\w+)"', own)
            yield f"{name}: requires {', '.join(required)}"
    for markup in re.findall('id="structfield.*?<code>(.*?)</code>', page, re.DOTALL):
        yield f"{name}: {plain(markup)}"
    within = name
    headers = r'<section id="(\w+)[^>]*class="([^"]*)">.*?class="code-header">(.*?)</h[34]>'
    for kind, classes, markup in re.findall(headers, page, re.DOTALL):
        text = plain(markup)
        if kind == "impl":
            within = text
            # The compiler's own unstable traits are no part of it.
            if " for " in text and not re.search("Freeze|Unsafe|Structural", text):
                yield text
        elif text.startswith("type ") or ("trait-impl" not in classes and " for " not in within):
            yield f"{within}: {text}"


def implied_for_backends(lines: set[str]) -> set[str]:
    """An impl whose device needs only a trait that every back end has holds for `D: Backend`."""
    blankets = (re.fullmatch(r"impl<D: Backend> (\w+) for D", line) for line in lines)
    bounds = [f"D: {blanket[1]}," for blanket in blankets if blanket]
    impls = [line for line in lines if " for Matrix<" in line]
    return {line.replace(bound, "D: Backend,") for bound in bounds for line in impls}


def current(folder: Path) -> set[str]:
    features = tomllib.loads((ROOT / "Cargo.toml").read_text())["features"]
    lines = {f"feature {name}" for name in features}
    for name, implied in features.items():
        lines |= {f"feature {name} has {other}" for other in implied if other in features}
    for path in folder.rglob("*.*.html"):
        name = "::".join([*path.relative_to(folder).parts[:-1], path.name.split(".")[1]])
        page = path.read_text()
        if 'http-equiv="refresh"' not in page:
            lines |= {name} if name.startswith("prelude::") else set(declarations(name, page))
    lines |= implied_for_backends(lines)
    # A scalar on the left has hundreds of impls, whose output is that of the other side's.
    return {
        line for line in lines if not re.search(r" for (?!Matrix|View|Expr|&)\S+: type Out", line)
    }


def unsearchable(lines: set[str]) -> set[str]:
    source = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.rs"))
    source = re.sub("//.*", "", source)
    # A search for each of a thousand names would take half a minute.
    written = set(re.findall(r"\b(?=((?:pub |const |unsafe )*fn \w+))", source))
    missing = set()
    for line in lines:
        if function := re.search(r": ((?:pub |const |unsafe )*fn (\w+))", line):
            rows = (row for table, row in TABLES.items() if re.search(table, line))
            spellings = (row.format(name=function[2]) for row in rows)
            if function[1] not in written and not any(re.search(row, source) for row in spellings):
                missing.add(function[1])
    return missing


def main() -> None:
    now, promised = current(Path(sys.argv[1])), set(BASELINE.read_text().splitlines())
    if broken := promised - now:
        sys.exit("\n".join(["These were promised, and are gone or changed:", *sorted(broken)]))
    if hidden := unsearchable(now):
        sys.exit("\n".join(["Write these out, so that a search finds them:", *sorted(hidden)]))
    if "--record" in sys.argv:
        BASELINE.write_text("".join(f"{line}\n" for line in sorted(now)))
    elif new := now - promised:
        sys.exit("\n".join(["These are new; promise them with --record:", *sorted(new)]))


if __name__ == "__main__":
    main()
