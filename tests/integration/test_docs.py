"""The manual's examples run, its options exist, and its links and references are current."""

import json
import re
import runpy
import shlex
import subprocess
import tomllib
from pathlib import Path

import click
import pytest

from rayloupe import bookmarks, engine
from rayloupe.engine.readers.demo import generate_demo_gdml
from rayloupe.viewer.cli import rayloupe

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = {page.stem: page for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL)}
WRITTEN_PAGES = [page for page in MANUAL if not page.stem.endswith("-reference")]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CODE_BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
# A code block that follows its file name, as in "Save this as `F.json`:".
FILE_BLOCK = re.compile(r"`(\w+\.(?:json|csv))`:\n\n```\w*\n(.*?)```", re.DOTALL)
TUTORIAL_GEOMETRIES = {
    "tutorial-photon-library": "dune_fd_1x2x6.gdml.gz",
    "tutorial-wrapping": "sipm_8x8_csi.gdml",
}
EXAMPLE_PAGES = [name for name in PAGES if name not in TUTORIAL_GEOMETRIES]

# Commands with these arguments need Geant4, a GPU or a cluster, or run for too long.
PARSE_ONLY_ARGUMENTS = {"geant4", "--devices", "--scheduler", "bench", "serve", "--web"}
# These are appended to make a command fast: the last value of a repeated option applies.
SIZE_OVERRIDES = {
    "view": "--size 64x48 --frames 1",
    "render": "--size 64x48 --samples 1",
    ".mp4": "--fps 1",
    "--torch": "--count 300",
    "map": "--voxels 3 --photons 30",
}
EXTERNAL_OPTIONS = {"--public-geom", "--nthreads"}


def get_code_blocks(name, language):
    return [code for kind, code in CODE_BLOCK.findall(PAGES[name].read_text()) if kind == language]


def write_page_files(name):
    for file_name, text in FILE_BLOCK.findall(PAGES[name].read_text()):
        Path(file_name).write_text(text)


def get_prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def split_shell_lines(block):
    """Yield each line's arguments, with the default command `view` made explicit."""
    for line in block.replace("\\\n", "").splitlines():
        arguments = shlex.split(line.removesuffix("&"), comments=True)
        if arguments[:1] == ["rayloupe"] and not set(arguments[1:2]) & set(rayloupe.commands):
            arguments.insert(1, "view")
        if arguments:
            yield arguments


def split_redirection(arguments):
    return (arguments[:-2], Path(arguments[-1])) if arguments[-2:-1] == [">"] else (arguments, None)


def parse_arguments(command, arguments):
    if isinstance(command, click.Group):
        return parse_arguments(command.commands[arguments[0]], arguments[1:])
    return command.make_context(command.name, arguments)


def get_option_names(command):
    names = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts) if "--" in flag}
    return names.union(*map(get_option_names, getattr(command, "commands", {}).values()))


def is_runnable(arguments):
    return arguments[0] in ("rayloupe", "echo", "mkdir") and not PARSE_ONLY_ARGUMENTS & set(
        arguments
    )


def collect_shell_scripts():
    """Return each page's runnable lines. Blocks that need reference data form separate scripts."""
    scripts = {}
    for name in EXAMPLE_PAGES:
        for block in get_code_blocks(name, "sh"):
            suffix = "".join(
                f"-{argument}" for argument in ("legend200", "CSGFoundry") if argument in block
            )
            scripts.setdefault(name + suffix, []).extend(
                filter(is_runnable, split_shell_lines(block))
            )
    return {name: lines for name, lines in scripts.items() if lines}


SHELL_SCRIPTS = collect_shell_scripts()
SHELL_LINES = [
    arguments
    for name in PAGES
    for block in get_code_blocks(name, "sh")
    for arguments in split_shell_lines(block)
]
COMMANDS = [
    split_redirection(arguments)[0][1:] for arguments in SHELL_LINES if arguments[0] == "rayloupe"
]
PYTHON_EXAMPLES = {
    f"{name}-{n}": code
    for name in EXAMPLE_PAGES
    for n, code in enumerate(get_code_blocks(name, "python"))
}

RELEASED_EXAMPLES = [
    code
    for _, code in CODE_BLOCK.findall((ROOT / "tests/data/formats/examples_0.2.0.md").read_text())
]


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    """Change to a directory with the manual's detector.gdml and torch.json."""
    monkeypatch.chdir(tmp_path)
    Path("detector.gdml").write_text(generate_demo_gdml(0.04))
    Path("torch.json").write_text(get_code_blocks("simulation", "json")[0])


@pytest.fixture
def run_example(run_cli, request):
    def run_example(arguments):
        if arguments[1] in ("view", "doctor"):
            request.getfixturevalue("display")
        elif "--event" in arguments:
            request.getfixturevalue("egl")
        if any(argument.endswith(".mp4") for argument in arguments):
            request.getfixturevalue("imageio_ffmpeg")
        overrides = " ".join(
            SIZE_OVERRIDES.get(Path(argument).suffix or argument, "") for argument in arguments
        )
        status, output, errors = run_cli(*arguments[1:], *overrides.split())
        has_warning = "warning" in errors.replace("warning: sipm_8x8_csi.gdml:", "")
        assert (status, has_warning) == (0, False), f"{shlex.join(arguments)}\n{errors}"
        assert "-o" not in arguments or Path(arguments[arguments.index("-o") + 1]).exists()
        return output

    return run_example


@pytest.mark.slow
@pytest.mark.parametrize("name", PYTHON_EXAMPLES)
def test_python_example_runs(name, tmp_path, monkeypatch):
    """Each example contains its own assertions."""
    assert "assert" in PYTHON_EXAMPLES[name]
    monkeypatch.chdir(tmp_path)
    exec(PYTHON_EXAMPLES[name], {})


@pytest.mark.slow
@pytest.mark.parametrize("index", range(len(RELEASED_EXAMPLES)))
def test_python_example_of_release_0_2_0_runs(index, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(RELEASED_EXAMPLES[index], {})


def test_generated_references_are_current():
    generators = runpy.run_path(ROOT / "docs/generate_reference.py")["GENERATORS"]
    for file_name, generate_page in generators.items():
        is_current = (ROOT / "docs" / file_name).read_text(encoding="utf-8") == generate_page()
        assert is_current, f"{file_name} is outdated: run docs/generate_reference.py"


@pytest.mark.slow
@pytest.mark.parametrize("name", SHELL_SCRIPTS)
def test_shell_examples_run(name, example_directory, run_example, request):
    if name in PAGES:
        write_page_files(name)
    if "legend200" in name:
        data = request.getfixturevalue("reference_data")
        Path("legend200.gdml.gz").symlink_to(data / "gdml/legend200.gdml.gz")
    if "CSGFoundry" in name:
        opticks_directory = request.getfixturevalue("opticks_files")
        Path("CSGFoundry").symlink_to(opticks_directory / "small_sphere/CSGFoundry")
        Path("A000").symlink_to(opticks_directory / "small_sphere_event/A000")
    for arguments, redirect_path in map(split_redirection, SHELL_SCRIPTS[name]):
        is_rayloupe = arguments[0] == "rayloupe"
        output = (
            run_example(arguments) if is_rayloupe else subprocess.check_output(arguments, text=True)
        )
        if redirect_path:
            redirect_path.write_text(output)


@pytest.mark.slow
@pytest.mark.parametrize("name", TUTORIAL_GEOMETRIES)
def test_tutorial_runs(name, reference_data, run_example, tmp_path, monkeypatch):
    """The tutorial's Python code has the assertions about its commands' results."""
    monkeypatch.chdir(tmp_path)
    Path(TUTORIAL_GEOMETRIES[name]).symlink_to(reference_data / "gdml" / TUTORIAL_GEOMETRIES[name])
    write_page_files(name)
    for block in get_code_blocks(name, "sh"):
        for arguments in split_shell_lines(block):
            run_example(arguments)
    (code,) = get_code_blocks(name, "python")
    exec(code, {})


def test_every_command_parses():
    assert len(COMMANDS) > 50
    for arguments in COMMANDS:
        parse_arguments(rayloupe, arguments)
    spans = [re.findall(r"`(rayloupe [^`]+)`", get_prose(page)) for page in PAGES.values()]
    for span in (span for page in spans for span in page if "--help" not in span):
        try:
            parse_arguments(rayloupe, next(split_shell_lines(span))[1:])
        except click.MissingParameter:  # the text may quote an incomplete command
            continue
        except click.exceptions.Exit as exit_signal:
            assert exit_signal.exit_code == 0


def test_documented_options_match_the_command_line():
    text = " ".join(
        span for page in WRITTEN_PAGES for span in re.findall(r"`[^`]+`", get_prose(page))
    )
    documented, actual = set(re.findall(r"--[a-z][-a-z0-9]*", text)), get_option_names(rayloupe)
    assert documented - EXTERNAL_OPTIONS - {"--help", "--no-"} - actual == set()

    def normalize_options(flags):
        return {flag.replace("--no-", "--").replace("color", "colour") for flag in flags}

    in_examples = {argument for arguments in COMMANDS for argument in arguments}
    assert (
        normalize_options(actual)
        - normalize_options(documented | in_examples)
        - {"--output", "--version"}
        == set()
    )


def test_documented_extras_match_the_project():
    text = "".join(page.read_text() for page in PAGES.values())
    documented = ",".join(re.findall(r"'\.\[(.*?)\]'", text) + re.findall(r"`(\w+)` extra", text))
    extras = set(PROJECT["optional-dependencies"])
    assert set(documented.split(",")) <= extras
    assert extras - set(re.findall(r"`(\w+)`", get_prose(PAGES["start"]))) == {"test", "lint"}


def test_bookmark_file_example_opens(write_file):
    (text,) = get_code_blocks("formats", "json")
    (bookmark,) = bookmarks.BookmarkFile(write_file(text, "marks.json")).read()
    assert bookmark.view == engine.View(**json.loads(text)["bookmarks"][0]["view"])


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", get_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    page = PAGES[name]
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", get_prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in get_anchors(target), f"{path}#{anchor}"


def test_index_and_changelog_are_complete():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", get_prose(PAGES["README"]), re.MULTILINE)
    assert sorted(ROOT / path for path in listed) == MANUAL
    assert (
        re.findall(r"^## (.*)", get_prose(PAGES["CHANGELOG"]), re.MULTILINE)[0]
        == PROJECT["version"]
    )
