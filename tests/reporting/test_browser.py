"""The pages as headless Chromium shows them."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

import bnn
from tests.engines import make_build
from tests.reporting.subjects import NAMES, labelled, marked_up, write_sweep

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# A report may run no script, so a page around it looks inside. A frame takes its colour scheme.
PROBE = """<!doctype html><body>%s<script>
onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = css => [...page.querySelectorAll(css)];
    const style = frame.contentWindow.getComputedStyle(page.body);
    found[frame.name] = {
      title: page.title,
      text: page.body.textContent,
      cells: all("th, td").map(cell => cell.textContent),
      intruders: all("script, #intruder, [onerror]").length,
      addresses: all("[src], [href]").map(n => n.getAttribute("src") ?? n.getAttribute("href")),
      pictures: all("img").map(picture => [picture.naturalWidth, picture.alt]),
      charts: all("svg[role=img]").map(n => [n.getBoundingClientRect().width, n.ariaLabel]),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      colours: [style.color, style.backgroundColor],
    };
  }
  document.body.textContent = JSON.stringify(found);
};
</script>"""
KINDS = ("network", "build", "sweep")
VIEWS = {"desk": "width:1200px;color-scheme:light", "phone": "width:360px;color-scheme:dark"}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    browser = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    folder, network = tmp_path_factory.mktemp("pages"), marked_up()
    bnn.report(network, folder / "network.html", data=labelled(network.graph, 200))
    bnn.report(make_build(folder / "build", network.graph, "2x8").folder, folder / "build.html")
    bnn.report(write_sweep(folder / "sweep"), folder / "sweep.html")
    unescaped = html.unescape((folder / "network.html").read_text("utf-8"))
    (folder / "unescaped.html").write_text(unescaped, "utf-8")
    frames = "".join(
        f'<iframe name="{kind} {view}" src="{kind}.html" style="{style}"></iframe>'
        for kind in (*KINDS, "unescaped")
        for view, style in VIEWS.items()
    )
    (folder / "probe.html").write_text(PROBE % frames)
    flags = [*FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, (folder / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_and_nothing_is_fetched(seen, kind):
    page = seen[f"{kind} desk"]
    assert page["intruders"] == 0 and page["title"] != "ran"
    assert set(NAMES[:8] if kind == "sweep" else NAMES) <= set(page["cells"])
    assert all(address.startswith(("#", "data:")) for address in page["addresses"])


def test_the_probe_finds_markup_that_was_not_escaped(seen):
    assert seen["unescaped desk"]["intruders"] > 0
    assert seen["unescaped desk"]["title"] != "ran", "the page's policy forbids scripts"


def test_pictures_decode_and_have_words(seen):
    pictures = seen["network desk"]["pictures"]
    assert len(pictures) == 36 and all(width == 8 and alt for width, alt in pictures)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("view", VIEWS)
def test_a_page_fits_its_screen_and_follows_its_colours(seen, kind, view):
    page = seen[f"{kind} {view}"]
    assert page["overflow"] == 0
    assert page["charts"] and all(width > 200 and label for width, label in page["charts"])
    ink, paper = (sum(map(int, re.findall(r"\d+", colour))) / 3 for colour in page["colours"])
    assert (ink - paper if view == "phone" else paper - ink) > 180


def test_a_failed_point_shows_its_cause(seen):
    assert "It does not route. " + NAMES[1] in seen["sweep phone"]["cells"]
