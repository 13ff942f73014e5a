"""The definitions, written as plainly as possible and with none of the product's code."""

from collections import Counter, defaultdict
from fractions import Fraction
from itertools import accumulate, product


def distance(part, whole):
    values = sorted(set(whole), key=lambda each: (each is None, each))
    ours, all_rows = Counter(part), Counter(whole)
    gaps = [Fraction(ours[each], len(part)) - Fraction(all_rows[each], len(whole)) for each in values]
    if any(isinstance(each, str) for each in values):
        return sum(map(abs, gaps)) / 2
    return sum(map(abs, accumulate(gaps))) / max(len(values) - 1, 1)


def classes(keys, secrets):
    found = defaultdict(list)
    for key, secret in zip(keys, secrets, strict=True):
        found[key].append(secret)
    return found


def passing(groups, k, diverse=None, t=None):
    groups = {key: own for key, own in groups.items() if len(own) >= k and len(set(own) - {None}) >= (diverse or 0)}
    while t is not None:
        whole = [each for own in groups.values() for each in own]
        close = {key: own for key, own in groups.items() if distance(own, whole) <= Fraction(str(t))}
        if len(close) == len(groups):
            break
        groups = close
    return groups


def headcount(people):
    """A row with no unit adds nobody, but a class has at least one person."""
    return max(len(set(people) - {None}), 1)


def diversity(pairs):
    """The most different secrets that can be picked from (person, secret) pairs, with one from each person."""
    secrets = list({secret for _, secret in pairs} - {None})
    holders = [[None, *{person for person, own in pairs if own == secret} - {None}] for secret in secrets]
    return max(max(len(set(choice) - {None}) for choice in product(*holders)), bool(secrets))


def passing_by_people(groups, k, diverse=None, t=None):
    """Each group is a list of (person, secret) pairs."""
    large = {
        key: [secret for _, secret in own]
        for key, own in groups.items()
        if headcount(person for person, _ in own) >= k and (not diverse or diversity(own) >= diverse)
    }
    return passing(large, 1, None, t)


def losses(rows, secrets, trees, limit, people=None, people_limit=0, **model):
    """By choice of levels, for those that are valid. A tree is a list of lines."""
    found = {}
    for levels in product(*(range(len(tree[0])) for tree in trees)):
        maps = [{line[0]: line[level] for line in tree} for tree, level in zip(trees, levels, strict=True)]
        keys = [tuple(own[value] for own, value in zip(maps, row, strict=True)) for row in rows]
        if people is None:
            kept, lost = passing(classes(keys, secrets), **model), ()
        else:
            kept = passing_by_people(classes(keys, zip(people, secrets, strict=True)), **model)
            lost = set(people) - {None} - {person for key, person in zip(keys, people, strict=True) if key in kept}
        if sum(key not in kept for key in keys) <= limit and len(lost) <= people_limit:
            cells = (
                Fraction(list(own.values()).count(label) - 1, len(own) - 1) if key in kept else 1
                for key in keys
                for own, label in zip(maps, key, strict=True)
            )
            found[levels] = float(sum(cells) / (len(rows) * len(trees)))
    return found
