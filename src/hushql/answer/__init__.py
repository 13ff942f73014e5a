"""From released values to a Result. Nothing here sees an exact private value, so nothing here can leak."""
