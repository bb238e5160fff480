"""The report: one HTML page that loads nothing and runs no script."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template

from models.evaluation.report import charts, sections
from models.evaluation.report.sections import Section
from models.evaluation.results import Evaluation
from models.evaluation.tuning import OperatingPoint

_INCIDENTS_SHOWN = 100
_ROC_CAPTION = (
    "Each class against the rest, by its probability. Dots mark the operating point under these costs, "
    "which can lie off a curve since a verdict weighs all five probabilities."
)
_CALIBRATION_CAPTION = (
    "Connections in bands of probability. Above the dashed line, attacks were more "
    "common than the model expected. Hollow points, at the edges, had no attacks or nothing else."
)
_TRADE_OFF_CAPTION = (
    "The price of a miss against a false alarm, multiplied as labelled. The large dot is these costs; "
    "ids-agent tune picks a point on this curve. Both axes are logarithmic, and start with a place for none."
)


def render_page(evaluation: Evaluation, trade_off: Sequence[OperatingPoint]) -> str:
    trade_off_needs = "both normal connections and attacks" if trade_off else "costs that can be changed"
    parts = [
        _table(sections.errors(evaluation), "wide"),
        _table(sections.confusion_matrix(evaluation), "matrix"),
        _table(sections.cost_matrix(evaluation), "matrix"),
        _table(sections.detection(evaluation), "wide"),
        _figure("ROC curves", charts.roc_chart(evaluation), _ROC_CAPTION, "connections of two classes"),
        _figure(
            "Misses against false alarms",
            charts.trade_off_chart(evaluation, trade_off),
            _TRADE_OFF_CAPTION,
            trade_off_needs,
        ),
        _figure("Calibration", charts.calibration_chart(evaluation), _CALIBRATION_CAPTION),
        _table(sections.calibration(evaluation), "narrow"),
        *(_table(section, "wide") for section in sections.incidents(evaluation, _INCIDENTS_SHOWN)),
    ]
    if len(evaluation.by_group) > 1:
        parts.append(_table(sections.groups(evaluation), "wide"))
    if evaluation.by_attack:
        parts.append(_table(sections.attacks(evaluation), "wide"))
    return Template(
        files("models.evaluation.report").joinpath("page.html").read_text(encoding="utf-8")
    ).substitute(
        model=escape(evaluation.model_name),
        introduction=escape(sections.introduction(evaluation)),
        sections="\n".join(parts),
        sources="\n".join(f"<li>{escape(name)}</li>" for name in evaluation.sources),
    )


def _table(section: Section, style: str) -> str:
    header = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in section.header)
    rows = "\n".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
        for name, *cells in section.rows
    )
    table = f"<table><thead><tr>{header}</tr></thead><tbody>\n{rows}\n</tbody></table>"
    return _section(section.title, table, section.note, style)


def _figure(title: str, svg: bytes | None, caption: str, needs: str = "") -> str:
    if svg is None:
        return _section(title, "", f"Undefined: this chart needs {needs}.", "chart")
    image = f'<img alt="{title}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
    return _section(title, image, caption, "chart")


def _section(title: str, body: str, note: str, style: str) -> str:
    return f'<section class="{style}"><h2>{escape(title)}</h2>\n{body}\n<p>{escape(note)}</p></section>'
