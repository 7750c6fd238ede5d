"""The templates of test benches, scripts and other text around the HDL."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2


def render(template: str, facts: Mapping[str, Any], **more: Any) -> str:
    return templates("bnn.build").get_template(template).render({**facts, **more})


@cache
def templates(package: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
