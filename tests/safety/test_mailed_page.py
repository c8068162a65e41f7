"""A page that is mailed alone holds nothing about any one row, and no path of the machine."""

import base64
import html
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pythae_bf as bf
from pythae_bf._utils.paths import without_paths
from pythae_bf.config.sweep import shown_values
from pythae_bf.data.columns.types import names_individuals
from pythae_bf.evaluation.row_sample import row_sample
from tests.data.helpers import load
from tests.stored.inputs import spots
from tests.study.tiny import run_tiny, tiny, two_factors

ROWS = 123
STORED = Path(__file__).parents[1] / "stored"
TRAINED = {"training": {"num_epochs": 25}, "seeds": 1}


def opened(page):
    """A page's text, its pictures, and the length of each list or packed array in its data."""
    source = Path(page).read_text("utf-8")
    pictures = [base64.b64decode(one) for one in re.findall(r'base64,([^"]+)"', source)]
    lengths = set()

    def walk(value):
        if isinstance(value, dict) and "codes" in value:
            lengths.add(len(base64.b64decode(value["codes"])) // 2)
        elif isinstance(value, dict | list):
            lengths.add(len(value))
            for part in value.values() if isinstance(value, dict) else value:
                walk(part)

    data = [*map(json.loads, re.findall(r'application/json"[^>]*>(.*?)</script>', source))]
    walk(data)
    text = html.unescape(re.sub(r'base64,[^"]+"', "", source))
    return text + json.dumps(data, ensure_ascii=False), pictures, lengths


def rows_of(folder):
    return json.loads((folder / "rows.js").read_text().partition(" = ")[2].rstrip(";\n"))


def patients():
    rng = np.random.default_rng(0)
    table = two_factors(ROWS).round(3)
    table.loc[5, "a1"] = 424242
    return table.assign(
        email=[f"person{i}@clinic.example" for i in range(ROWS)],
        status=rng.choice(["positive", "negative"], ROWS),
        carer=rng.choice(["carer-one", "carer-two", "carer-three"], ROWS),
        salary=rng.integers(30_000, 90_000, ROWS),
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("run") / "My Private Folder"
    home.mkdir()
    (home / "t.csv").write_text("Exported for case K-77\n" + patients().to_csv(index=False))
    patients()[["email"]].assign(ward=np.arange(ROWS) % 2).to_csv(home / "more.csv", index=False)
    data = {"exclude": ["salary"], "conditions": ["carer"], "annotation_file": home / "more.csv"}
    config = tiny(data=data, model={"name": "BfCVAE", "latent_dim": 3, "beta": 0.3}, **TRAINED)
    return bf.run(home / "t.csv", home / "out", config=config, jobs=1)


SECRETS = ["@clinic", "positive", "carer-one", "424242", "K-77"]


def test_the_page_names_nobody_and_holds_no_number_of_a_row(study):
    text, pictures, lengths = opened(study.folder / "report.html")
    assert study.informative and "salary" in text and "1 value far from the rest" in text
    assert [secret for secret in [*SECRETS, "Private Folder"] if secret in text] == []
    assert lengths and ROWS not in lengths
    assert (study.folder / "figures/scores.png").read_bytes() not in pictures
    assert (study.folder / "figures/explained.png").read_bytes() in pictures


def test_the_run_folder_still_has_every_row_for_the_explorer(study):
    rows = rows_of(study.folder)
    assert sorted(rows["explorer"]["names"]) == sorted(patients()["email"])
    assert {"status", "salary"} <= {colour["name"] for colour in rows["explorer"]["colours"]}
    assert [secret for secret in SECRETS if secret not in json.dumps(rows)] == []
    assert "424242" in " ".join(study.results.warnings)


def test_a_notebook_shows_no_cell_either(study):
    assert "1 value far" in study._repr_html_() and "424242" not in study._repr_html_()


def test_a_saved_report_comes_alone_unless_its_rows_are_asked_for(study):
    study.save_report("alone/page.html")
    assert [path.name for path in Path("alone").iterdir()] == ["page.html"]
    study.save_report("alone/page.html", rows=True)
    assert rows_of(Path("alone")) == rows_of(study.folder)


def test_an_export_holds_no_path(study):
    bf.export(study.folder, "exported")
    for file in Path("exported").iterdir():
        for path in (study.folder.parent, Path(bf.__file__).parent, Path(np.__file__).parent):
            assert bytes(path) not in file.read_bytes(), file


def test_the_page_of_an_earlier_release_s_run_is_as_safe():
    study = bf.load(STORED / "v2-default")
    study.save_report("page.html")
    text, _, lengths = opened("page.html")
    assert "98765" in study.results.warnings[0] and "1 cell far" in text
    assert "98765" not in text and "@clinic" not in text and 60 not in lengths


def test_the_users_images_are_in_no_picture_of_the_page(tmp_path):
    study = run_tiny(spots(), tmp_path, model={"beta": 0.01}, **TRAINED)
    views = study.bundle.views
    tiles = [*views["originals"], *views["reconstructions"], *views["latent0_strips"][:, 0]]

    def shown(pictures):
        arrays = [np.asarray(Image.open(io.BytesIO(png)).convert("L")) for png in pictures]
        grid = (a[y : y + 8, x : x + 8] for a in arrays for y, x in corners(a))
        found = {tile.tobytes() for tile in grid}
        return sum(tile.tobytes() in found for tile in tiles)

    def corners(array):
        return [(y, x) for y in range(0, array.shape[0], 9) for x in range(0, array.shape[1], 9)]

    parts = re.findall(r'base64,([^"]+)"', " ".join(rows_of(tmp_path)["parts"]))
    assert shown(map(base64.b64decode, parts)) == len(tiles)
    assert shown(opened(tmp_path / "report.html")[1]) == 0


def test_a_comparison_quotes_no_row_and_no_path(tmp_path):
    patients().to_csv(tmp_path / "good.csv", index=False)
    broken = patients().astype({"a2": object})
    broken.loc[9, "a2"] = "ask-K-77"
    broken.to_csv(tmp_path / "bad.csv", index=False)
    sweep = {"data.source": [str(tmp_path / name) for name in ("good.csv", "bad.csv")]}
    config = tiny(seeds=1, data={"source": sweep["data.source"][0]})
    compared = bf.compare(config, out="out", sweep=sweep, jobs=1)
    text = opened("out/report.html")[0]
    assert "K-77" in str(compared.results.failed) and "could not be read" in text
    assert [secret for secret in [*SECRETS, str(tmp_path)] if secret in text] == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("contact", [f"p{i % 12}@clinic.example" for i in range(ROWS)]),
        ("Patient name", [f"P{i % 12}" for i in range(ROWS)]),
        ("tag", [f"T{i // 1.1:.0f}" for i in range(ROWS)]),
        ("remark", [f"came in on day {i % 45} feeling unwell" for i in range(ROWS)]),
    ],
)
@pytest.mark.parametrize("way", ["beside", "asked", "file"])
def test_identifiers_and_free_text_make_no_groups(name, values, way):
    table = two_factors(ROWS).assign(site=["north", "south", "west"] * (ROWS // 3))
    pd.DataFrame({name: values}).to_parquet("more.parquet")
    options = {
        "beside": {},
        "asked": {"annotations": [name]},
        "file": {"annotation_file": "more.parquet"},
    }
    views = row_sample(
        load(table if way == "file" else table.assign(**{name: values}), **options[way])
    )
    assert [str(views[key]) for key in views if key.endswith("_name")] == ["site"]


NAME = st.text("abcé. _-", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(
    st.sampled_from([("/", "/"), ("C:\\", "\\"), ("\\\\", "\\"), ("D:/", "/"), ("file:///", "/")]),
    st.lists(NAME, min_size=1, max_size=4),
    st.sampled_from(["{}", "Cannot read {}: it is gone.", "OSError('{}')", "{0} and {0}"]),
)
def test_an_absolute_path_is_cut_to_its_last_name(style, folders, sentence):
    root, separator = style
    path = root + separator.join([*folders, "t.csv"])
    assert without_paths(sentence.format(path)) == sentence.format("t.csv")


@pytest.mark.parametrize("text", ["km/h", "a / b / c", "runs/a/b.csv", "https://a.example/b/c"])
def test_other_slashes_stay(text):
    assert without_paths({"key": [text, 1]}) == {"key": [text, 1]}


def test_the_login_of_a_tracking_server_is_left_out():
    assert without_paths("postgresql://me:secret@db.example/runs") == "postgresql://db.example/runs"


def test_a_value_that_the_settings_quote_stays_beside_the_page(tmp_path):
    config = tiny(seeds=1, data={"na_values": ["refused, see case K-77"]})
    bf.run(two_factors(), tmp_path / "run", config=config, jobs=1)
    assert "K-77" not in opened(tmp_path / "run/report.html")[0]
    assert "K-77" in str(rows_of(tmp_path / "run")["parts"])


@pytest.mark.parametrize(
    ("name", "values", "private"),
    [
        ("patient", ["yes", "no"] * 30, False),
        ("patient", [f"P{n % 10}" for n in range(60)], True),
        ("notes", ["none to report today"] * 52 + [f"fell on day {n}" for n in range(8)], True),
        ("answer", ["I do not agree at all", "I agree with all of it"] * 30, False),
    ],
)
def test_people_and_their_remarks_are_told_from_kinds(name, values, private):
    assert names_individuals(name, pd.Series(values)) == private


def test_swept_files_are_shown_by_as_little_of_their_paths_as_tells_them_apart(tmp_path):
    paths = [str(tmp_path / one) for one in ("secret/trial/a/t.csv", "elsewhere/b/t.csv")]
    shown = shown_values("data.source", paths).values()
    assert [Path(one).as_posix() for one in shown] == ["a/t.csv", "b/t.csv"]
