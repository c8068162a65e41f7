"""The findings as a piece of HTML, which a notebook shows for a study."""

from pythae_bf.report import groups, summary
from pythae_bf.report.document import Gallery, fill
from pythae_bf.report.factors import factors
from pythae_bf.results.format import Results


def findings_html(results: Results) -> str:
    shown = factors(results)[: summary.MOST_FACTORS]
    values = {"summary": summary, "factors": shown, "elsewhere": groups.elsewhere(results)}
    return fill("notebook.html", Gallery(), results=results, **values).html
