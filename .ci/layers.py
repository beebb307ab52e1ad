"""Fails on an import that runs upward, on a circle of imports, and on a way round the disk.

docs/architecture.md describes the layers. Test code may import from anywhere.
"""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import tomllib

ROOT = Path(__file__).parent.parent

# From the ground up. Each may use only those in earlier rows.
CRATES = [
    ["ciphers", "twins", "testkit"],
    ["base"],
    ["catalog", "disk"],
    ["file", "lab"],
    ["tree", "containers"],
    ["bestiary", "mount"],
    ["cli", "c"],
    ["python", "bench"],
]
FILE_MODULES = [
    ["work", "source"],
    ["credential", "patches"],
    ["format"],
    ["options", "side"],
    ["stream", "read"],
    ["store", "shared"],
    ["repair", "input"],
]
TREE_MODULES = [
    ["format", "summary", "tree", "ends", "exclusions", "attributes"],
    ["folder"],
    ["waiting", "meter", "compare"],
    ["sync", "restore", "upkeep", "mount"],
]
PYTHON_MODULES = [
    ["_native", "_types", "_errors", "_alien"],
    ["_base", "_ciphers", "_credentials", "_extract", "_random", "parts"],
    ["_files", "_folders", "_health", "_keys", "_pi", "_text", "_whole", "raw", "twofish"],
    ["_draft", "_remote", "lab"],
    ["_copy", "_open", "_targets", "_wrappers"],
    ["__init__", "__main__", "dask", "fsspec"],
]
# What the other crates may not do, and those that may.
RULES = [
    (
        r"\bfs::(rename|remove_|create_dir|write|copy|hard_link|set_perm)|\bFile::create",
        "goes round the disk",
        ["disk"],
    ),
    (
        r"\.sync_(data|all|names|volume)\(",
        "syncs where no simulator runs",
        ["disk", "file", "tree"],
    ),
    (r"doc\(hidden\)", "hides an item", []),
]
# Twofish's generator runs on CTR, so it stands above the modes, though it is public in `twofish`.
EXEMPT = [("twofish", "rng")]

Module = tuple[str, ...]


def code_of(path: Path) -> str:
    """A file without its comments and the tests at its end."""
    text = re.sub(r"//.*", "", path.read_text(encoding="utf-8"))
    # Inside an inline module, `super` is this same file.
    text = re.sub(r"^ +use super::[^;]+;", "", text, flags=re.MULTILINE)
    return re.split(r"^#\[test\]", text, maxsplit=1, flags=re.MULTILINE)[0]


def expand(tree: str) -> Iterator[list[str]]:
    """The paths in something like `a::{b, c::{d, e}}`."""
    while match := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        flat = ",".join(match[1] + item.strip() for item in match[2].split(",") if item.strip())
        tree = tree[: match.start()] + flat + tree[match.end() :]
    for path in tree.split(","):
        yield path.strip().split(" ")[0].split("::")


def imports_in(code: str) -> Iterator[list[str]]:
    for tree in re.findall(r"\buse ([^;]+);", code):
        yield from expand(tree)


def paths_in(code: str) -> Iterator[list[str]]:
    """Every path that is imported, or written out from `crate` or `super`."""
    yield from imports_in(code)
    for path in re.findall(r"(?<![\w$:])(?:crate|super)(?:::\w+)+", code):
        yield path.split("::")


class Crate:
    """The modules of one crate, and the imports between them."""

    def __init__(self, source: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            if not {"tests", "testing", "main"} & set(parts):
                self.code[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = code_of(file)

    def home(self, start: Module, path: list[str]) -> Module | None:
        """The module that defines what `path` names, through any re-export."""
        if path[0] not in ("crate", "self", "super") and (*start, path[0]) not in self.code:
            return None
        at = start
        for name in path:
            if name in ("crate", "super", "self"):
                at = {"crate": (), "super": at[:-1], "self": at}[name]
            elif (*at, name) in self.code:
                at = (*at, name)
            else:
                imported = next((p for p in imports_in(self.code[at]) if p[-1] == name), None)
                return self.home(at, imported) if imported and at != start else at
        return at

    def imports(self) -> Iterator[tuple[Module, Module]]:
        """Pairs of sibling modules, of which the first uses the second."""
        for module, code in self.code.items():
            for path in paths_in(code) if module not in EXEMPT else []:
                for depth, (a, b) in enumerate(
                    zip(module, self.home(module, path) or (), strict=False)
                ):
                    if a != b:
                        yield (*module[:depth], a), (*module[:depth], b)
                        break


def upward(layers: list[list[str]], user: str, used: str) -> Iterator[str]:
    height = {name: row for row, names in enumerate(layers) for name in names}
    if user not in height or used not in height:
        yield f"{user} or {used} is in no layer"
    elif height[used] >= height[user]:
        yield f"{user} uses {used}, which is not below it"


def faults(folder: Path) -> Iterator[str]:
    manifest = tomllib.loads((folder / "Cargo.toml").read_text(encoding="utf-8"))
    for table in manifest, *manifest.get("target", {}).values():
        for name in *table.get("dependencies", {}), *table.get("build-dependencies", {}):
            if name.startswith("bestiary"):
                yield from upward(CRATES, folder.name, name.removeprefix("bestiary-"))
    crate = Crate(folder / "src")
    for pattern, fault, allowed in RULES if folder.name != "bench" else []:
        for module, code in crate.code.items() if folder.name not in allowed else []:
            if re.search(pattern, code):
                yield f"{'::'.join(module) or 'lib'} {fault}"
    order: graphlib.TopologicalSorter[Module] = graphlib.TopologicalSorter()
    for user, used in sorted(set(crate.imports())):
        order.add(user, used)
        layers = {"file": FILE_MODULES, "tree": TREE_MODULES}.get(folder.name)
        if layers and len(user) == 1:
            yield from upward(layers, user[0], used[0])
    try:
        order.prepare()
    except graphlib.CycleError as error:
        yield "a circle: " + " is used by ".join("::".join(module) for module in error.args[1])


def python_faults(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            for used in [node.module] if node.module else [alias.name for alias in node.names]:
                yield from upward(PYTHON_MODULES, file.stem, used)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
            )
            if any(str(name).split(".")[0] == "bestiary" for name in names):
                yield f"{file.stem} imports the whole package"


if __name__ == "__main__":
    found = [
        f"{crate.name}: {fault}" for crate in (ROOT / "crates").iterdir() for fault in faults(crate)
    ]
    for file in (ROOT / "python/bestiary").glob("*.py"):
        found += (f"python/bestiary: {fault}" for fault in python_faults(file))
    sys.exit("\n".join(sorted(found)) or 0)
