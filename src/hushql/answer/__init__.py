"""From released values to a Result. Nothing here sees an exact value, so nothing here can leak."""
