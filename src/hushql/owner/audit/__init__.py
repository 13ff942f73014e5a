"""Tests a claim of differential privacy on two neighbouring inputs. It can refute the claim, but never prove it."""

from hushql.owner.audit.report import Audit, Bucket, QueryAudit
from hushql.owner.audit.statistical import audit

__all__ = ["Audit", "Bucket", "QueryAudit", "audit"]
