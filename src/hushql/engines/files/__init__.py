"""Tables as people save them.

`reader` opens a file as its layout says, and lets no row decide anything. The `sniff_` modules find a layout and
types from the rows, so they are only for the owner's tools and for public tables.
"""
