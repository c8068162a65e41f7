"""Reports: each is one offline HTML page, drawn from stored results alone."""

from pythae_bf.report.document import ROWS_FILE, Draw, Report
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


def render_comparison(comparison: Comparison) -> Report:
    """Several models side by side, with links to their own reports. No file is written.

    Parameters
    ----------
    comparison : Comparison
        What `comparison.json` holds.
    """
    from pythae_bf.report.comparison_page import comparison_page

    return comparison_page(comparison)
