"""The default with no options, beside its peers, on real data with known answers.

Each result is stored, so a stopped run goes on. The default's are computed anew when the source of
pythae-bf has changed.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import time
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pythae_bf as bf
from benchmarks.scoreboard import methods, program_peers
from benchmarks.scoreboard.sets import GROUPS, DataSet, Places
from pythae_bf._utils.files import write_atomic
from pythae_bf.recovery import psych
from pythae_bf.recovery.summary import as_markdown

METHODS = ("default", "psych", "PCA", "ICA", "varimax", *program_peers.PEERS)


def source_digest() -> str:
    files = sorted(Path(bf.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def result(method: str, data: DataSet) -> dict[str, Any]:
    start = time.process_time()
    try:
        fit = methods.default(data) if method == "default" else methods.peer(method, data)
    except bf.UserError as error:
        return {"error": str(error)}
    found = {
        "count": fit.scores.shape[1],
        "solid": fit.solid,
        "cpu_seconds": time.process_time() - start,
    }
    if data.measure is not None:
        found["score"] = data.measure.of(fit) if found["count"] else 0.0
    return found


def cell(found: dict[str, Any]) -> str:
    if "error" in found:
        return "refused"
    count = f"{found['count']}" + f", {found['solid']} solid" * (found["solid"] is not None)
    return f"{found['score']:.2f} ({count})" if "score" in found else f"({count})"


def row(name: str, data: DataSet, out: Path, skipped: set[str]) -> list[str]:
    cells, digest = dict.fromkeys(METHODS, ""), source_digest()
    for method in (one for one in ("default", *methods.PEERS[data.kind]) if one not in skipped):
        path = out / method / f"{name}.json"
        found = json.loads(path.read_bytes()) if path.is_file() else None
        if found is None or (
            found["source"] != digest and (method == "default" or "error" in found)
        ):
            found = result(method, data) | {"source": digest}
            write_atomic(path, json.dumps(found))
        cells[method] = cell(found)
    measure = data.measure.name if data.measure else ""
    return [name, " or ".join(map(str, data.right)), measure, *cells.values()]


def main() -> None:
    sets = {name: load for group in GROUPS.values() for name, load in group.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"data sets, or of the groups {', '.join(GROUPS)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--out", type=Path, required=True, help="the folder of results")
    parser.add_argument("--skip", nargs="+", default=[], choices=METHODS, help="methods not to run")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in sets | GROUPS]:
        parser.error(f"there is no {unknown[0]}. Choose from {', '.join([*GROUPS, *sets])}.")
    absent = {name for name, (module, _) in program_peers.PEERS.items() if not find_spec(module)}
    skipped = {*given.skip, *absent} | (set() if psych.is_installed() else {"psych"})
    rows = [["Data", "Right count", "Measure", *METHODS]]
    warnings.simplefilter("ignore")
    for name in (one for asked in given.names or GROUPS for one in GROUPS.get(asked, [asked])):
        try:
            data = sets[name](Places(given.data, given.out / "tables"))
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"Skipping {name}, whose file or R package is missing: {error}", file=sys.stderr)
            continue
        rows.append(row(name, data, given.out, skipped))
        print(*rows[-1], sep="  ", file=sys.stderr)
    print(f"Each cell has the measure, and in brackets the factors found.\n\n{as_markdown(rows)}")


if __name__ == "__main__":
    main()
