"""k-anonymous copies of a table, and how identifiable a table is. Weaker than differential privacy."""

from hushql.owner.anonymity.anonymize import anonymize
from hushql.owner.anonymity.report import Anonymized, Risk
from hushql.owner.anonymity.risk import risk

__all__ = ["Anonymized", "Risk", "anonymize", "risk"]
