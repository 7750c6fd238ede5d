"""What the manual names exists: links, commands, options, scripts, functions and keywords."""

import ast
import inspect
import re

import pytest
import typer

import bnn
from bnn.cli import app
from tests.docs.pages import PAGES, ROOT, Command, anchors, links, quoted_commands, steps

COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def broken_links(page, text):
    for link in links(text):
        if "://" in link:
            continue
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target.read_text("utf-8"))):
            yield link


def unknown_words(command):
    program, *words = command.words
    options = [word for word in words if re.match(r"--?[a-z]", word) and word != "--help"]
    if program.endswith("bnn") and not words[0].startswith("-"):
        if words[0] not in COMMANDS:
            return words[:1]
        known = [name for p in COMMANDS[words[0]].params for name in (*p.opts, *p.secondary_opts)]
        return [option for option in options if option not in known]
    if program == "python":
        script = ROOT / (words[1].replace(".", "/") + ".py" if words[0] == "-m" else words[0])
        if not script.is_file():
            return [script.name]
        source = script.read_text("utf-8")
        for helper in re.findall(r"^from (\w+) import main", source, re.MULTILINE):
            source += script.with_stem(helper).read_text("utf-8")
        return [option for option in options if option != "-m" and f'"{option}"' not in source]
    return []


def check_calls(source):
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and (
            name := re.fullmatch(r"bnn\.(\w+)", ast.unparse(call.func))
        ):
            keywords = {keyword.arg: None for keyword in call.keywords}
            inspect.signature(getattr(bnn, name[1])).bind_partial(*call.args, **keywords)


def unknown_names(text):
    return [
        w
        for c in (*steps(text), *quoted_commands(text))
        if isinstance(c, Command)
        for w in unknown_words(c)
    ]


@each_page
def test_links_resolve(page):
    assert not list(broken_links(page, page.read_text("utf-8")))


@each_page
def test_commands_and_options_exist(page):
    text = page.read_text("utf-8")
    assert not unknown_names(text)
    for step in steps(text):
        if not isinstance(step, Command):
            check_calls(step.source)
        elif step.words[0].endswith("bnn"):
            COMMANDS[step.words[1]].make_context("bnn", list(step.words[2:]))


def test_the_api_page_has_every_command_and_function():
    text = (ROOT / "docs/python.md").read_text("utf-8")
    assert not [name for name in COMMANDS if f"`bnn {name}`" not in text]
    assert not [name for name in bnn.__all__ if f"bnn.{name}" not in text]
    for call in re.findall(r"`(bnn\.\w+\(.*?\))`", text):
        check_calls(call)


def test_the_readme_lists_every_page():
    listed = {link.partition("#")[0] for link in links(PAGES[0].read_text("utf-8"))}
    assert not [page.name for page in PAGES[1:] if f"docs/{page.name}" not in listed]


def test_the_limits_page_links_every_other_pages_limits():
    linked = links((ROOT / "docs/limits.md").read_text("utf-8"))
    pages = [p.name for p in PAGES[1:] if "\n## Limits\n" in p.read_text("utf-8")]
    assert not [name for name in pages if f"{name}#limits" not in linked]


def test_the_figures_page_names_every_script():
    text = (ROOT / "docs/figures.md").read_text("utf-8")
    scripts = [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("examples/*.py")]
    sources = {script: script.read_text("utf-8") for script in scripts}
    helpers = set(re.findall(r'benchmarks\.(\w+)(?: import|")', "".join(sources.values())))
    runnable = [s for s in scripts if '"__main__"' in sources[s] and s.stem not in helpers]
    assert not [s.name for s in runnable if not re.search(rf"{s.parent.name}[./]{s.stem}\b", text)]


def test_mistakes_are_found():
    text = "[a](gone.md) [b](#gone) [c](#limits) `bnn bulid` `python -m benchmarks.gone`\n"
    text += "```sh\nbnn fit x && bnn sim y --cuont 1  # not in CI\n"
    text += "python examples/nmnist.py --gone\n```"
    assert list(broken_links(PAGES[0], text)) == ["gone.md", "#gone"]
    assert unknown_names(text) == ["--cuont", "--gone", "bulid", "gone.py"]
    with pytest.raises(TypeError):
        check_calls("bnn.simulate('a', cuont=1)")
