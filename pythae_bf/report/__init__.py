"""Reports: each is one offline HTML page, drawn from stored results alone.

Importing this package does not import matplotlib; rendering does.
"""

from contextlib import suppress

from pythae_bf.report.document import ROWS_FILE, Draw, Report, compile_templates
from pythae_bf.report.summary import findings
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.comparison import Comparison

__all__ = ["ROWS_FILE", "Report", "findings", "render", "render_comparison"]


def render(bundle: Bundle, draw: Draw | None = None) -> Report:
    """The report of one study. No file is written.

    Parameters
    ----------
    bundle : Bundle
        What the study stored.
    draw : callable, default=None
        Makes a list of calls, each of which draws a figure. By default they are made in turn.
    """
    from pythae_bf.report.study_page import study_page

    return study_page(bundle, draw)


def warm_up() -> None:
    """Load what the first report would have to. Whatever fails here is left for that to meet."""
    with suppress(Exception):
        from pythae_bf.report import canvas, study_page  # noqa: F401

        compile_templates("base", "parts", "study")
        canvas.finish(canvas.single_axes("Fonts")[0], "").draw()


def render_comparison(comparison: Comparison) -> Report:
    """Several models side by side, with links to their own reports. No file is written.

    Parameters
    ----------
    comparison : Comparison
        What `comparison.json` holds.
    """
    from pythae_bf.report.comparison_page import comparison_page

    return comparison_page(comparison)
