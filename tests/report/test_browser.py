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

import pytest

from pythae_bf.report import render, render_comparison
from tests.report.bundles import HOSTILE, full_bundle, make_comparison, make_results

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH"),
    pytest.mark.filterwarnings("error"),
]

PAGES = ("table", "images", "comparison")
PROBE = """<!DOCTYPE html><link rel="icon" href="data:,"><pre></pre><script>
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    for (const details of page.querySelectorAll("details")) details.open = true;
    seen[frame.name] = {
      text: page.body.innerText,
      active: page.querySelectorAll("script, iframe, object, [onerror]").length,
      images: [...page.images].map(image => image.naturalWidth),
      requests: frame.contentWindow.performance.getEntriesByType("resource").map(r => r.name),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };
  }
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


def reports():
    table = make_results(HOSTILE, warnings=HOSTILE, failed=dict(zip(HOSTILE, HOSTILE, strict=True)))
    data = {"source": HOSTILE[0], "dropped": dict.fromkeys(HOSTILE, "free text"), "steps": HOSTILE}
    table = table.model_copy(update={"data": table.data.model_copy(update=data)})
    images = make_results(shape=[1, 8, 8], warnings=HOSTILE)
    for results in (table, images):
        yield render(replace(full_bundle(results), histories={}))
    yield render_comparison(make_comparison(HOSTILE))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What the browser saw of each page, and under `served` the paths that it asked for."""
    folder = tmp_path_factory.mktemp("pages")
    for name, report in zip(PAGES, reports(), strict=True):
        (folder / f"{name}.html").write_text(report.html, encoding="utf-8")
    frames = "".join(f'<iframe name="{n}" src="{n}.html" width="360"></iframe>' for n in PAGES)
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


def test_no_page_asks_for_another_file(seen):
    assert set(seen["served"]) == {"/", *(f"/{name}.html" for name in PAGES)}
    assert [seen[name]["requests"] for name in PAGES] == [[], [], []]


@pytest.mark.parametrize("name", PAGES)
def test_every_image_loads(seen, name):
    assert min(seen[name]["images"]) > 0


@pytest.mark.parametrize("name", PAGES)
def test_hostile_names_stay_text(seen, name):
    assert seen[name]["active"] == 0
    for words in HOSTILE:
        assert words[:18] in seen[name]["text"]


@pytest.mark.parametrize("name", PAGES)
def test_nothing_spills_off_a_phones_screen(seen, name):
    assert seen[name]["overflow"] == 0
