"""The data owner's tools. They read private rows on purpose, so nothing that an analyst can reach imports them."""
