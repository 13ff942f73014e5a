"""The boundary between an analyst and the data. It imports none of the owner's tools."""
