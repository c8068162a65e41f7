"""Reports: each is one offline HTML page, drawn from stored results alone.

Importing this package does not import matplotlib; rendering does.
"""

from pythae_bf.report.document import Report
from pythae_bf.report.summary import findings
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.comparison import Comparison

__all__ = ["Report", "findings", "render", "render_comparison"]


def render(bundle: Bundle) -> Report:
    """The report of one study. No file is written.

    Parameters
    ----------
    bundle : Bundle
        What the study stored.
    """
    from pythae_bf.report.study_page import study_page

    return study_page(bundle)


def render_comparison(comparison: Comparison) -> Report:
    """Several models side by side, with links to their own reports. No file is written.

    Parameters
    ----------
    comparison : Comparison
        What `comparison.json` holds.
    """
    from pythae_bf.report.comparison_page import comparison_page

    return comparison_page(comparison)
