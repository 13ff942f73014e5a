"""A corner of the table of product by country: the truth, beside an answer by each route."""

import altair as alt
import numpy as np

from .questions import BOUNDS, EPSILON, ProductByCountry
from .textbook import Textbook

_PRODUCTS, _COUNTRIES = 12, 5


def corner(question: ProductByCountry) -> alt.FacetChart:
    shop, truth = question.shop, question.truth
    tables = {"True": truth, "hushql": question.read(question.ask())}
    tables |= {f"textbook, b = {b}": question.by_textbook(Textbook(b, EPSILON)) for b in BOUNDS[1:]}
    cells = [
        {"route": route, "product": shop.products[i].strip(), "country": shop.countries[j], "lines": round(table[i, j])}
        for route, table in tables.items()
        for i in np.argsort(-truth.sum(axis=1))[:_PRODUCTS]
        for j in np.argsort(-truth.sum(axis=0))[:_COUNTRIES]
    ]
    base = alt.Chart().encode(
        alt.X("country:N", sort=None, title=None, axis=alt.Axis(labelAngle=-40)),
        alt.Y("product:N", sort=None, title=None, axis=alt.Axis(labelLimit=0)),
    )
    scale = alt.Scale(type="sqrt", range=["#ffffff", "#5b9bd5"], interpolate="rgb")
    shades = alt.Color("lines:Q", scale=scale, legend=None)
    title = alt.Title(
        "Invoice lines by product and country",
        subtitle=f"The largest products and countries, of {truth.size:,} cells. One run each, at epsilon {EPSILON}.",
        offset=12,
    )
    return (
        alt.layer(base.mark_rect().encode(shades), base.mark_text(fontSize=10).encode(text="lines:Q"))
        .properties(width=alt.Step(32), height=alt.Step(18))
        .facet(alt.Column("route:N", sort=list(tables), title=None), data=alt.Data(values=cells), title=title)
        .configure_header(labelFontSize=12, labelFontWeight="bold")
    )
