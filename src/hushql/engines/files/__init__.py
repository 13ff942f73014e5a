"""Tables as people save them.

`reader` opens a file as its layout says, and lets no row decide anything. `hushql.sniffing` finds a layout and
types from the rows, so it is only for the owner's tools and for public tables.
"""
