"""k-anonymous copies of a table, and how identifiable a table is. Weaker than differential privacy."""

from hushql.owner.anonymity import Anonymized, Risk, anonymize, risk

__all__ = ["Anonymized", "Risk", "anonymize", "risk"]
