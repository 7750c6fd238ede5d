import csv
import io
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bnn.reporting.charts import Axis
from bnn.reporting.exports import as_csv, as_latex, latex_text
from bnn.reporting.tables import Basis, Column, Share, Table, legible
from tests.reporting.subjects import NAMES

names = st.sampled_from(NAMES) | st.text("=+-@ \t\r\n,;\"'\\{}$%&#^_~[]*`<>|aé\u202e\0")

COMMANDS = {
    r"\textbackslash{}": "\\",
    r"\textasciicircum{}": "^",
    r"\textasciitilde{}": "~",
    r"\textless{}": "<",
    r"\textgreater{}": ">",
    r"\textbar{}": "|",
    r"\texttt{\char18}": "`",
    r"\texttt{\char34}": '"',
}
TOKEN = re.compile(
    "|".join(map(re.escape, COMMANDS))
    + r"|\\([#$%&_{}])|\{([]*[])\}|([-'])\{\}|([^]#$%&_{}\\^~*[])"
)


def typeset(latex):
    """What LaTeX prints, or None if any of it would act as markup."""
    tokens = list(TOKEN.finditer(latex))
    if "".join(token[0] for token in tokens) != latex:
        return None
    return "".join(COMMANDS.get(token[0]) or token[token.lastindex] for token in tokens)


@given(names)
@example("\ud800")
def test_a_name_is_one_cell_of_csv_and_never_a_formula(name):
    content = as_csv(Table("t", "", [Column(name), Column("n")], [(name, -3), ("next", 0.5)]))
    head, first, second = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    assert head[0] == first[0] and first[0] in (legible(name), "'" + legible(name))
    assert not first[0].lstrip().startswith(("=", "+", "-", "@"))
    assert (first[1], second) == ("-3", ["next", "0.5"])


@given(names)
def test_latex_prints_a_name_as_it_is(name):
    assert typeset(latex_text(name)) == legible(name).replace("\n", " ")
    latex = as_latex(Table("t", name, [Column(name)], [(name,)]))
    assert len(latex.splitlines()) == 8, "a name cannot leave its row, or a comment"


@pytest.mark.parametrize("name", [r"\input{other}", "5%", "a & b", "[2cm]"])
def test_the_reader_of_latex_notices_markup(name):
    assert typeset(name) is None


def test_only_what_does_not_show_is_changed():
    assert [legible(name) for name in NAMES] == list(NAMES)
    assert legible("a\u202eb\0") == r"a\u202eb\x00"


def test_both_files_say_how_a_figure_was_obtained():
    table = Table("t", "", [Column("Part"), Column("Used", Basis.ROUTED)], [("a", Share(0.125))])
    assert as_csv(table).decode("utf-8-sig") == '"Part","Used (routed)"\r\n"a",0.125\r\n'
    assert "Part & Used \\\\\n & (routed) \\\\\n\\hline\na & 12.50\\% \\\\\n" in as_latex(table)


@given(st.lists(st.floats(0, 1e18), min_size=1, max_size=4), st.booleans(), st.booleans())
@example([99.25, 99.5], True, True)
def test_an_axis_holds_its_values_in_order_with_few_ticks(values, whole, logarithmic):
    axis = Axis("x", values, whole=whole, may_be_logarithmic=logarithmic)
    places = [axis.place(value) for value in sorted(values)]
    assert places == sorted(places) and 0 < places[0] <= places[-1] < 100
    labels = [label for _, label in axis.ticks]
    assert 1 <= len(set(labels)) == len(labels) <= 9
