"""Writes _core.pyi in the folder of a built package: nanobind's stubs, with the keywords of abreast/_keywords.py."""

import importlib
import re
import sys
import types
from pathlib import Path

from nanobind import stubgen


def with_keywords(stubs: str) -> str:
    added_keywords = importlib.import_module("abreast._keywords").added_keywords
    lines = []
    owner = ""
    for line in stubs.splitlines():
        if line[:1].strip():
            owner = "".join(re.findall(r"^class (\w+)", line))
        if found := re.match(r" *def (\w+)\((.*)(\) -> .*)", line):
            added = [f", {keyword}: object = None" for keyword in added_keywords(owner, found[1], found[2])]
            star = ", *" if added and "*" not in found[2] else ""
            line = line[: found.end(2)] + star + "".join(added) + found[3]
        lines.append(line + "\n")
    return "".join(lines)


def main(folder: Path) -> None:
    # The package's own __init__ would wrap the module's functions, and so hide their signatures.
    package = sys.modules["abreast"] = types.ModuleType("abreast")
    package.__path__ = [str(folder)]
    path = folder / "_core.pyi"
    patterns = Path(__file__).with_name("stubs.pattern")
    stubgen.main(["--quiet", "--include-private", "-p", str(patterns), "-m", "abreast._core", "-o", str(path)])
    path.write_text(with_keywords(path.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
