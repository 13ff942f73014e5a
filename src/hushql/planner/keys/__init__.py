"""Where the keys of a GROUP BY come from, and which of their groups hold rows."""
