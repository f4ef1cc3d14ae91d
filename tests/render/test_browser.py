"""The page as headless Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.render.samples import make_full_report

pytestmark = pytest.mark.slow

VIEWS = {"phone": (360, "light"), "light": (1000, "light"), "dark": (1000, "dark")}
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
MEASURE = """
onload = () => {
  const views = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, style = node => frame.contentWindow.getComputedStyle(node);
    const all = selector => [...page.querySelectorAll(selector)];
    const box = node => node.getBoundingClientRect();
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
      && a.top < b.bottom - 2 && b.top < a.bottom - 2;
    const labels = all("svg text:not(.rotated)");
    views[frame.name] = {
      width: page.documentElement.scrollWidth,
      ablationBottom: box(all("svg")[0]).bottom,
      background: style(page.body).backgroundColor,
      textColours: all("p, h1, svg text, figcaption, .badge:not(.leak)")
        .map(node => style(node).color),
      smallest: Math.min(...labels.map(node => box(node).height)),
      collisions: labels.filter(a => labels.some(b => a !== b && meet(box(a), box(b))))
        .map(node => node.textContent),
      markers: ["g.train circle", "g.test circle"].map(each => style(all(each)[0]).fill),
    };
  }
  document.body.textContent = JSON.stringify(views);
};
"""


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not on PATH")
    directory = tmp_path_factory.mktemp("browser")
    page = html.escape(make_full_report().to_html())
    frames = "".join(
        f'<iframe name={name} width={width} style="color-scheme:{scheme}" srcdoc="{page}"></iframe>'
        for name, (width, scheme) in VIEWS.items()
    )
    (directory / "views.html").write_text(f"<body>{frames}<script>{MEASURE}</script>", "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS.split(), *as_root, f"--user-data-dir={directory / 'profile'}"]
    dom = subprocess.check_output([*command, (directory / "views.html").as_uri()], timeout=120)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom.decode())[1]))


def compute_luminance(colour):
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("name", VIEWS)
def test_the_page_fits_and_the_ablation_plot_is_on_the_first_screen(views, name):
    assert views[name]["width"] <= VIEWS[name][0]
    assert views[name]["ablationBottom"] < 640


@pytest.mark.parametrize("name", VIEWS)
def test_labels_are_large_enough_and_do_not_collide(views, name):
    assert views[name]["smallest"] >= 10
    assert views[name]["collisions"] == []


@pytest.mark.parametrize("name", ["light", "dark"])
def test_all_text_has_the_contrast_of_wcag_aa(views, name):
    background = compute_luminance(views[name]["background"])
    assert (background < 0.1) == (name == "dark")
    for colour in set(views[name]["textColours"]):
        darker, lighter = sorted([background, compute_luminance(colour)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, colour


@pytest.mark.parametrize("name", ["light", "dark"])
def test_markers_differ_by_more_than_colour(views, name):
    training, held_out = views[name]["markers"]
    assert held_out == views[name]["background"] != training
