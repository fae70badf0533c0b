"""Imports follow a table of allowed dependencies, and contain no cycle."""

import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOP_DIRECTORIES = ("engine", "bookmarks", "viewer")

# For each package, the other packages in its top directory that it may import.
ALLOWED_IMPORTS = {
    "engine": {
        "core": "",
        "storage": "core",
        "backends": "core storage",
        "geometry": "core backends",
        "navigation": "core backends geometry",
        "readers": "core storage backends geometry navigation",
        "grids": "core storage backends geometry",
        "events": "core storage backends geometry navigation readers grids",
        "execution": "core storage backends geometry",
        "transport": "core storage backends geometry navigation readers grids execution",
        "optics": "core storage backends geometry navigation readers grids events execution "
        "transport",
        "overlap_check": "core storage backends geometry navigation readers",
        "rendering": "core storage backends geometry navigation readers grids events",
        "inspection": "core backends geometry navigation readers grids rendering",
        "live": "core storage backends geometry navigation readers events transport optics",
        "hybrid": "core storage backends geometry readers events optics live",
        "diagnostics": "core storage backends geometry navigation readers grids events optics "
        "overlap_check rendering inspection live hybrid",
    },
    "viewer": {
        "units": "",
        "gl": "",
        "display": "gl",
        "export": "units gl display",
        "app": "units export",
        "widgets": "units app",
        "panels": "units gl display export app widgets",
        "desktop": "units gl display export app widgets panels",
        "remote": "gl app widgets panels desktop",
        "diagnostics": "gl desktop",
        "benchmarks": "gl display app desktop remote",
        "cli": "export desktop diagnostics benchmarks remote",
    },
}
ALLOWED_INCLUDES = {
    "core": "",
    "geometry": "core optix",  # a mesh calls OptiX's triangle traversal
    "optix": "core geometry",
    "navigation": "core geometry optix",
    "events": "core",
    "transport": "core geometry navigation",
    "optics": "core geometry navigation events transport",
    "overlaps": "core geometry navigation",
    "render": "core geometry optix navigation",
}
DISPLAY_LIBRARIES = {"OpenGL", "glfw", "imgui_bundle"}


def get_module_name(path):
    name = ".".join(("rayloupe", *path.relative_to(ROOT).with_suffix("").parts))
    return name.removesuffix(".__init__")


MODULE_PATHS = {
    get_module_name(path): path for name in TOP_DIRECTORIES for path in (ROOT / name).rglob("*.py")
}


def find_imports(module):
    """Yield the name of each module that `module` imports, also inside functions."""
    path = MODULE_PATHS[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = f"{base}.{alias.name}"
                yield submodule if submodule in MODULE_PATHS else base


@pytest.fixture(scope="module")
def import_graph():
    return {module: set(find_imports(module)) for module in MODULE_PATHS}


def is_import_allowed(module, imported):
    top, package = [*module.split("."), ""][1:3]
    imported_top, imported_package = [*imported.split("."), ""][1:3]
    if top != imported_top:
        return TOP_DIRECTORIES.index(imported_top) < TOP_DIRECTORIES.index(top)
    if top not in ALLOWED_IMPORTS or package in ("", "__main__", imported_package):
        return True
    return imported_package in ALLOWED_IMPORTS[top][package].split()


@pytest.mark.slow
def test_imports_follow_the_table(import_graph):
    violations = [
        f"{module} imports {imported}"
        for module, imports in import_graph.items()
        for imported in imports & MODULE_PATHS.keys()
        if not is_import_allowed(module, imported)
    ]
    assert sorted(violations) == []


def test_modules_have_no_import_cycle(import_graph):
    assert set(TopologicalSorter(import_graph).static_order()) >= MODULE_PATHS.keys()


def test_physics_overlap_check_and_rendering_are_independent():
    branches = [{"transport", "optics"}, {"overlap_check"}, {"rendering"}]
    allowed = {name: set(text.split()) for name, text in ALLOWED_IMPORTS["engine"].items()}
    for name in TopologicalSorter(allowed).static_order():
        allowed[name] = allowed[name].union(*(allowed[other] for other in allowed[name]))
    for branch in branches:
        dependencies = set().union(*(allowed[name] for name in branch))
        assert not dependencies & (set().union(*branches) - branch)


def test_kernel_includes_follow_the_table():
    sources = [path for path in (ROOT / "cuda").rglob("*") if path.suffix in (".h", ".cu")]
    violations = [
        f"{path.relative_to(ROOT)} includes {included}/"
        for path in sources
        for package in [path.relative_to(ROOT).parts[1]]
        for included in re.findall(r'#include "(\w+)/', path.read_text())
        if included not in (package, *ALLOWED_INCLUDES[package].split())
    ]
    assert sources
    assert violations == []


def test_only_the_viewer_imports_display_libraries_or_click(import_graph):
    libraries = {
        imported.partition(".")[0]
        for module, imports in import_graph.items()
        if not module.startswith("rayloupe.viewer")
        for imported in imports
    }
    assert "numpy" in libraries
    assert not libraries & {*DISPLAY_LIBRARIES, "click"}


@pytest.mark.slow
def test_application_state_loads_no_display_library():
    modules = ", ".join(name for name in MODULE_PATHS if name.startswith("rayloupe.viewer.app"))
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not DISPLAY_LIBRARIES & set(loaded_modules)


def test_every_package_is_installed():
    """setuptools discovers the subpackages of each directory that package-dir names."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert "packages" not in settings
    expected = {f"rayloupe.{name}": name for name in (*TOP_DIRECTORIES, "cuda")}
    assert settings["package-dir"] == expected
