"""Says what a synthetic table can be trusted for."""

from collections.abc import Iterator

from hushql.display.notes import Note, NoteKind
from hushql.synthesis.columns import Distribution
from hushql.synthesis.plan import Source, SynthesisPlan
from hushql.synthesis.steps import OTHER, Fitted

_MOSTLY_NOISE = 0.02
"""With this share of the rows as the noise on each cell, a pair of columns with 25 cells is half noise."""
_MOSTLY_OTHER = 0.95


def kept_relations(fitted: Fitted) -> list[list[str]]:
    """The names in each marginal of several columns that was measured, but for those within a larger one."""
    measured = [set(each.columns) for each in fitted.factors if len(each.columns) > 1]
    largest = sorted(sorted(each) for each in measured if not any(each < other for other in measured))
    return [[fitted.columns[place].name for place in each] for each in largest]


def describe(plan: SynthesisPlan, fitted: Fitted) -> list[Note]:
    return [*_own_notes(plan, fitted), *plan.notes]


def _own_notes(plan: SynthesisPlan, fitted: Fitted) -> Iterator[Note]:
    if fitted.noise > _MOSTLY_NOISE:
        text = "Warning: this table is mostly noise, since there are too few people for this epsilon. "
        yield Note(text + "Select fewer columns, or raise epsilon.", NoteKind.MOSTLY_NOISE)
    kept = "; ".join(" with ".join(each) for each in kept_relations(fitted))
    text = "The rows are made up. Each column's own counts were kept, with noise"
    if kept:
        text += (
            f", and so were these relations: {kept}. Any other relation is not in the data, but for what these imply"
        )
    elif fitted.columns[1:]:
        text += ". No relation between columns is in the data"
    yield Note(f"{text}.", NoteKind.APPROXIMATE)
    if not plan.is_single:
        text = (
            f"A person with more than {fitted.bound:,} row{'s' * (fitted.bound > 1)} was weighted down to that many. "
        )
        yield Note(text + "The synthetic rows belong to nobody, so they cannot be grouped by person.", NoteKind.BOUND)
    pairs = list(zip(plan.sources, fitted.columns, strict=True))
    others = {source.name: share for source, column in pairs if (share := _other_share(source, column))}
    if rare := [f"{name} ({share:.1%})" for name, share in others.items() if share < _MOSTLY_OTHER]:
        text = f"Values that too few people share are '{OTHER}' in {', '.join(rare)}. "
        yield Note(text + "A list of values in the policy would keep more of them.", NoteKind.LEFT_OUT)
    if lost := [name for name, share in others.items() if share >= _MOSTLY_OTHER]:
        text = (
            f"Warning: hardly any value is shared by enough people in {', '.join(lost)}, so '{OTHER}' stands for them. "
        )
        text += "Leave out identifiers and free text. For categories, raise epsilon or list them in the policy."
        yield Note(text, NoteKind.TOO_FEW_PEOPLE)
    if guessed := [column.name for column in fitted.columns if column.is_guess and column.name not in lost]:
        text = f"Warning: no value stood out from the noise in {', '.join(guessed)}, so the rows have NULL or a guess. "
        yield Note(text + "Raise epsilon, or declare min and max in the policy.", NoteKind.TOO_FEW_PEOPLE)
    if plan.earlier:
        text = "The query's aggregates across people were measured with noise, and the rows were worked out from those."
        yield Note(text, NoteKind.CHOSEN_BY_NOISE)
    if binned := [column.name for column in fitted.columns if any(column.ranges or ())]:
        text = f"Values were drawn from ranges in {', '.join(binned)}. Extremes that few people have are missing, "
        yield Note(text + "so a sum or a mean with a long tail is too low.", NoteKind.APPROXIMATE)


def _other_share(source: Source, column: Distribution) -> float:
    """The share of the rows that have a value and whose value was not discovered."""
    if source.listed is not None or column.values is None:
        return 0.0
    rows = {value: count for value, count in zip(column.values, column.rows, strict=True) if value is not None}
    return rows.get(OTHER, 0.0) / (sum(rows.values()) or 1)
