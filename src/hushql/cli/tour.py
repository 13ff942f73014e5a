"""What `hushql demo` asks of the shop, and says about it."""

import shlex
from pathlib import Path
from textwrap import dedent, indent

import hushql
from hushql.cli.demo import CUSTOMERS, prepare_shop
from hushql.cli.options import Format
from hushql.cli.results import print_answer
from hushql.cli.streams import show
from hushql.errors import BudgetExceeded, QueryRefused

_EPSILON = 1

_QUESTIONS = {
    "Revenue by category. Items are private, and the catalogue is public.": """
        SELECT p.category, SUM(i.quantity * p.price) AS revenue
        FROM items i JOIN products p USING (product_id)
        GROUP BY p.category
        ORDER BY revenue DESC""",
    "Orders by month. Each customer is protected with all their orders, however many.": """
        SELECT month(ordered_on) AS month, COUNT(*) AS orders
        FROM orders
        GROUP BY 1
        ORDER BY 1""",
    "The average order by country. Countries are discovered privately, so the rare ones stay hidden.": """
        SELECT c.country, AVG(o.total) AS average_order
        FROM orders o JOIN customers c USING (customer_id)
        GROUP BY c.country
        ORDER BY average_order DESC""",
    "Asking for people's own rows is refused, and costs nothing.": """
        SELECT customer_id, country FROM customers""",
}

_NEXT = "SELECT segment, COUNT(*) AS customers FROM customers GROUP BY segment"


def tour(folder: Path) -> None:
    policy = prepare_shop(folder)
    show(
        f"A made-up shop with {CUSTOMERS:,} customers is in {folder}, and {policy} is its policy.\n"
        f"Each answer below costs epsilon {_EPSILON}. Noisy numbers come with their 95% interval."
    )
    with hushql.connect(policy) as session:
        for number, (title, text) in enumerate(_QUESTIONS.items(), start=1):
            sql = dedent(text).strip()
            show(f"\n{number}. {title}\n\n{indent(sql, '    ')}\n")
            try:
                print_answer(session.query(sql, _EPSILON), Format.TABLE)
            except QueryRefused as refusal:
                show(str(refusal))
            except BudgetExceeded:
                raise BudgetExceeded(
                    "The demo's budget is spent. For a fresh shop, name a new folder: `hushql demo DIR`."
                ) from None
    show(
        "\nTry one of your own:\n\n"
        f"    hushql query --policy {shlex.quote(str(policy))} --epsilon {_EPSILON} {shlex.quote(_NEXT)}"
    )
