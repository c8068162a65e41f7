"""The pages in a real browser, as wide as a small phone."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from pythae_bf._utils.files import write_atomic
from pythae_bf.notices import Notice
from pythae_bf.report import render, render_comparison
from tests.report.bundles import HOSTILE, full_bundle, make_comparison, make_results

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH"),
    pytest.mark.filterwarnings("error"),
]

PAGES = ("table", "images", "comparison")
MOVED = ("alone", "astray")
PROBE = """<!DOCTYPE html><link rel="icon" href="data:,"><pre></pre><script>
function explore(table, images) {
  const $ = id => table.document.getElementById(id);
  const cells = rows => [...rows].map(row => [...row.cells].map(cell => cell.textContent));
  const loadings = () => cells($("loadings-table").tBodies[0].rows);
  const set = (input, value) => {
    input.value = value;
    input.dispatchEvent(new Event("input", {bubbles: true}));
  };
  const found = {};
  $("loadings-table").querySelectorAll("button")[1].click();
  found.sorted = loadings().map(row => row[1]);
  set($("loadings-threshold"), 0.82);
  found.large = loadings().map(row => row.slice(1));
  set($("loadings-threshold"), 0);
  set($("loadings-search"), "sum(");
  found.searched = loadings();
  set($("sliders").querySelector("input"), 0);
  found.moved = cells($("sliders").querySelector("table").rows)[0];
  const {right, top} = $("scatter").getBoundingClientRect();
  $("scatter").dispatchEvent(new table.PointerEvent("pointermove", {clientX: right, clientY: top}));
  found.hovered = $("scatter-row").textContent;
  $("scatter").dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowLeft"}));
  found.stepped = $("scatter-row").textContent;
  const pointer = (type, x, y) =>
    $("scatter").dispatchEvent(new table.PointerEvent(type, {clientX: x, clientY: y}));
  pointer("click", right, top);
  pointer("pointermove", 0, top + 999);
  found.held = $("scatter-row").textContent;
  $("scatter-key").querySelectorAll("button")[5].click();
  pointer("pointermove", right, top);
  found.alone = $("scatter-row").textContent;
  set($("scatter-colour"), "grade");
  found.key = [...$("scatter-key").children].map(entry => entry.textContent);
  found.forgetful = [...table.document.querySelectorAll("select, input")]
    .every(control => control.getAttribute("autocomplete") === "off");
  set($("ends-factor"), "z2");
  found.lowest = cells($("ends-low").rows)[0];
  set(images.document.querySelector("#sliders input"), 8);
  const tiles = images.document.querySelector("canvas.tiles").getContext("2d");
  found.pixel = tiles.getImageData(9, 0, 1, 1).data[0];
  return found;
}
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    for (const details of page.querySelectorAll("details")) details.open = true;
    seen[frame.name] = {
      text: page.body.innerText,
      active: page.querySelectorAll("iframe, object, [onerror]").length,
      scripts: page.scripts.length,
      title: page.title,
      dots: page.querySelectorAll("#scatter").length,
      sliders: page.querySelectorAll("#sliders input").length,
      images: [...page.images].map(image => image.naturalWidth),
      requests: frame.contentWindow.performance.getEntriesByType("resource").map(r => r.name),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };
  }
  seen.explored = explore(frames.table, frames.images);
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


def reports():
    table = make_results(HOSTILE, notices=HOSTILE, failed=dict(zip(HOSTILE, HOSTILE, strict=True)))
    notices = [Notice("A step", cells=words) for words in HOSTILE]
    data = {
        "source": HOSTILE[0],
        "dropped": dict.fromkeys(HOSTILE, "free text"),
        "notices": notices,
    }
    table = table.model_copy(update={"data": table.data.model_copy(update=data)})
    images = make_results(shape=[1, 8, 8], notices=HOSTILE)
    scores = pd.DataFrame(np.outer(np.arange(8), [1, 2, 0, 0]), HOSTILE).assign(split="train")
    colours = {
        "sample_rows": np.arange(8),
        "annotation0_name": np.array("</script><!--"),
        "annotation0_values": np.arange(8.0)[::-1],
        "annotation0_levels": np.array(HOSTILE),
        "annotation1_name": np.array("grade"),
        "annotation1_values": np.array([3.0, 9, 4, 4, 6, 3, 9, 6]),
    }
    for bundle in map(full_bundle, (table, images)):
        yield render(replace(bundle, histories={}, latents=scores, views=bundle.views | colours))
    yield render_comparison(make_comparison(HOSTILE))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What the browser saw of each page, and under `served` the paths that it asked for."""
    folder = tmp_path_factory.mktemp("pages")
    for name, report in zip(PAGES, reports(), strict=True):
        files = {"report.html": report.html, "rows.js": report.rows}
        for file, text in files.items():
            write_atomic(folder / name / file, text)
    # One page is mailed alone, and another lands beside the rows of another run.
    for name, copy in (("images", "alone"), ("table", "astray")):
        write_atomic(folder / copy / "report.html", (folder / name / "report.html").read_bytes())
    shutil.copy(folder / "images/rows.js", folder / "astray")
    frames = "".join(
        f'<iframe name="{name}" src="{name}/report.html" width="360"></iframe>'
        for name in (*PAGES, *MOVED)
    )
    (folder / "index.html").write_text(PROBE + frames)
    served = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            served.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [
            CHROMIUM,
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={tmp_path_factory.mktemp('profile')}",
            # Chromium does not start as root with its sandbox on.
            *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
            "--dump-dom",
            f"http://127.0.0.1:{server.server_port}/",
        ]
        try:
            dom = subprocess.run(command, capture_output=True, check=True, timeout=900).stdout
        finally:
            server.shutdown()
    found = re.search(r"<pre>(.*?)</pre>", dom.decode(), re.DOTALL)
    return json.loads(html.unescape(found[1])) | {"served": served}


def test_no_page_asks_for_any_file_but_its_rows(seen):
    pages = {f"/{name}/report.html" for name in (*PAGES, *MOVED)}
    rows = {f"/{name}/rows.js" for name in ("table", "images", *MOVED)}
    assert set(seen["served"]) == {"/", *pages, *rows}
    assert [len(seen[name]["requests"]) for name in PAGES] == [1, 1, 0]


@pytest.mark.parametrize(("name", "home"), [("alone", "images"), ("astray", "table")])
def test_without_its_own_rows_a_page_shows_none_and_says_so(seen, name, home):
    assert (seen[name]["dots"], seen[home]["dots"]) == (0, 1)
    assert "are left out" in seen[name]["text"] and "are left out" not in seen[home]["text"]
    assert "are loaded from rows.js" in seen[home]["text"]
    assert seen[name]["sliders"] == seen[home]["sliders"] > 0


@pytest.mark.parametrize("name", PAGES)
def test_every_image_loads(seen, name):
    assert min(seen[name]["images"]) > 0


@pytest.mark.parametrize("name", PAGES)
def test_hostile_names_stay_text(seen, name):
    assert seen[name]["active"] == 0
    assert seen[name]["scripts"] == (0 if name == "comparison" else 3)  # data, rows and code
    assert seen[name]["title"] not in ("run", "1")
    for words in HOSTILE:
        assert words[:18] in seen[name]["text"]


@pytest.mark.parametrize("name", PAGES)
def test_nothing_spills_off_a_phones_screen(seen, name):
    assert seen[name]["overflow"] == 0


def test_the_loadings_can_be_sorted_thresholded_and_searched(seen):
    explored = seen["explored"]
    assert explored["sorted"] == ["0.90", "0.70", *["0.00"] * 4, "−0.60", "−0.80"]
    assert explored["large"] == [["0.90", ""], ["", "0.85"]]
    assert explored["searched"] == [[HOSTILE[3], "0.00", "−0.75"]]


def test_a_slider_moves_the_features_or_the_image(seen):
    assert seen["explored"]["moved"] == [HOSTILE[0], "", "98.20"]
    strips = full_bundle(make_results(shape=[1, 8, 8])).views["latent0_strips"]
    assert seen["explored"]["pixel"] == strips[1, 8, 0, 0, 0]


def test_the_scatter_names_a_row_by_pointer_and_by_key_and_the_ends_are_listed(seen):
    explored = seen["explored"]
    assert explored["hovered"].endswith(f"z1 7.00, z2 14.00; </script><!--: {HOSTILE[0]}")
    assert explored["stepped"].startswith(f"{HOSTILE[6]}: z1 6.00")
    assert explored["lowest"] == [HOSTILE[0], "0.00"]


def test_a_click_holds_a_point_and_a_group_can_be_shown_alone(seen):
    explored = seen["explored"]
    assert explored["held"] == explored["hovered"]
    assert explored["alone"].startswith(f"{HOSTILE[2]}: z1 2.00")


def test_whole_numbers_get_whole_keys(seen):
    assert seen["explored"]["key"] == ["3", "4", "6", "9"]


def test_going_back_restores_no_menu_that_the_plot_would_not_follow(seen):
    assert seen["explored"]["forgetful"]
