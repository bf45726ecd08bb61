"""Results as text, HTML and frames, under names that look like markup."""

import io
import os
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

import hdcvx as hd
from hdcvx.base.display import Displayed, Summary
from tests.base.processes import run_python
from tests.fixtures import regression

NAMES = ["<img src=x>&amp;", "$a_1$", "two\nlines \x1b[31m\u202e", "long" * 50, "e", "f"]
VALUES, Y = regression(n=40, d=6)
X, MODEL = pd.DataFrame(VALUES, columns=NAMES), hd.Lasso(0.1)
RESULTS = {
    "fit": lambda: hd.solve(MODEL, X, Y),
    "witness": lambda: hd.witness(MODEL, X, Y, [0, 1]),
    "report": lambda: hd.conditions.report(X, [0, 1, 2]),
    "subsets": lambda: hd.path(hd.BestSubset(), X, Y, ks=[4]),
    "stability": lambda: hd.stability(MODEL, X, Y, pairs=2),
    "inference": lambda: hd.debias(hd.solve(MODEL, X, Y), X, Y),
    "findings": lambda: hd.findings(hd.solve(MODEL, X, Y), X, Y),
    "graph": lambda: hd.graph(X.iloc[:, :3], lam=0.001),
}


class Shown(Displayed):
    def __init__(self, **parts):
        self.parts = parts

    def _summary(self):
        return Summary("Title", **self.parts)


@pytest.mark.parametrize("kind", RESULTS)
def test_names_stay_text(kind):
    result = RESULTS[kind]()
    page, text = ElementTree.fromstring(result._repr_html_()), str(result)
    assert not list(page.iter("img"))
    assert NAMES[0] in "".join(page.itertext())
    assert all(line.isprintable() and len(line) < 140 for line in text.split("\n"))
    assert not result.to_frame().empty


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_with_ascii_names_is_ascii(kind):
    assert str(RESULTS[kind]()).isascii()


def test_symbols_are_spelt_out_in_text_and_kept_in_html():
    shown = Shown(facts={"‖XΔ‖²/n": "≤ 3√k·λ", "κ₁": 1})
    assert str(shown).splitlines()[1:] == ["  ||X Delta||^2/n  <= 3sqrt k*lambda", "  kappa_1          1"]
    assert "‖XΔ‖²/n" in shown._repr_html_()


@pytest.mark.parametrize(
    ("encoding", "shown"),
    [
        ("utf-8", ["größe", "α-actin", "m²", "日"]),
        ("cp1252", ["größe", "alpha-actin", "m²", r"\u65e5"]),
        ("ascii", [r"gr\xf6\xdfe", "alpha-actin", "m^2", r"\u65e5"]),
    ],
)
def test_names_are_kept_as_well_as_the_stream_allows(monkeypatch, encoding, shown):
    frame = pd.DataFrame(VALUES[:, :4], columns=["größe", "α-actin", "m²", "日"])
    fit, stream = hd.solve(MODEL, frame, Y), io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    for result in fit, hd.conditions.report(frame, range(4)), hd.findings(fit, frame, Y):
        print(result)
        assert all(name in str(result) for name in shown)


def test_the_demo_on_an_ascii_stream():
    printed, _ = run_python("-m", "hdcvx.demo", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert printed.count("optimal") >= 4


def test_a_frame_keeps_names_exactly():
    assert hd.solve(MODEL, X, Y).to_frame().index.tolist() == NAMES


def test_wide_characters_line_up_and_long_facts_wrap():
    assert str(Shown(rows={"name": ["日本語", "x"], "z": [1, 2]})).splitlines()[2:] == [
        "  日本語  1",
        "  x       2",
    ]
    first, second = str(Shown(facts={"support": "name, " * 20})).splitlines()[1:]
    assert len(first) <= 100 and first.index("name") == second.index("name")


def test_a_verdict_is_tinted_but_a_name_that_looks_like_one_is_not():
    assert "<span" in Shown(facts={"verdict": hd.Verdict.HOLDS})._repr_html_()
    assert "<span" not in Shown(facts={"feature": "holds"})._repr_html_()


def test_without_pandas_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"hdcvx\[plot\]"):
        Shown(facts={"a": 1}).to_frame()
