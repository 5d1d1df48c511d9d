"""One self-contained HTML page about a backtest."""

import base64
import io
from collections.abc import Callable

import jinja2
from matplotlib.figure import Figure

from cvaformer.data.wording import figure, written
from cvaformer.evaluation.evaluate import Evaluation
from cvaformer.evaluation.report.charts import Charts
from cvaformer.evaluation.report.drawing import house_style
from cvaformer.evaluation.verdict import TITLES, describe_parts


def render_report(evaluation: Evaluation) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cvaformer.evaluation.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    manifest = evaluation.forecaster.checkpoint.manifest
    with house_style():
        return templates.get_template("page.html").render(
            result=evaluation.describe(),
            headline=evaluation.headline,
            other_scores=evaluation.other_scores,
            worst=evaluation.worst(),
            written=written,
            figure=figure,
            layout=manifest.layout,
            parts=describe_parts(manifest),
            titles=TITLES,
            charts=Charts(evaluation),
            picture=_picture,
        )


def _picture(draw: Callable[[], Figure]) -> str:
    """As an image, a chart's text can never run as part of the page."""
    buffer = io.BytesIO()
    draw().savefig(buffer, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
