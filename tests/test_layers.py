"""A module imports only from its own layer and from those below it."""

import ast
from pathlib import Path

import fastknn

PACKAGE = Path(fastknn.__file__).parent
LAYERS = [
    "jit",
    "search",
    "numerics",
    "inputs",
    "rows",
    "estimators.classical",
    "estimators",
    "api",
    "analysis",
]


def layer_of(module):
    """Whatever is not listed lies on top."""
    prefixes = [f"fastknn.{layer}." for layer in LAYERS]
    return next((at for at, p in enumerate(prefixes) if f"{module}.".startswith(p)), len(LAYERS))


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which the cache key would miss"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_go_one_way():
    modules = {
        ".".join(p.relative_to(PACKAGE.parent).with_suffix("").parts): p
        for p in PACKAGE.rglob("*.py")
    }
    assert set(map(layer_of, modules)) == set(range(len(LAYERS) + 1))
    upward = [
        (module, imported)
        for module, path in modules.items()
        for imported in imports_of(path)
        if imported.split(".")[0] == "fastknn" and layer_of(imported) > layer_of(module)
    ]
    assert not upward
