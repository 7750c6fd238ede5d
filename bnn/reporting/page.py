"""A report as one HTML page, which needs no script and no other file."""

from __future__ import annotations

from functools import cache

import jinja2

from bnn.reporting.document import Page
from bnn.reporting.tables import Basis, Share, cell_text


def as_html(page: Page) -> str:
    return _template().render(page=page)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bnn.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": cell_text, "share": Share, "kind": _kind}
    environment.tests["basis"] = lambda cell: isinstance(cell, Basis)
    return environment.get_template("page.html.j2")


def _kind(block: object) -> str:
    return type(block).__name__
