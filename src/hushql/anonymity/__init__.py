"""k-anonymous copies of a table, and how identifiable a table is. Weaker than differential privacy."""

from hushql.anonymity.anonymize import anonymize
from hushql.anonymity.report import Anonymized, Risk
from hushql.anonymity.risk import risk

__all__ = ["Anonymized", "Risk", "anonymize", "risk"]
