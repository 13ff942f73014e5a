select count(*) as invoice_lines
from retail;
