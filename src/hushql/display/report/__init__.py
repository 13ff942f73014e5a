"""A report as people read it: a web page, a workbook or a notebook's cell."""
