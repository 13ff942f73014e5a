select avg(total) as mean_invoice
from (
    select sum(Quantity * UnitPrice) as total
    from retail
    group by CustomerID, InvoiceNo
) as invoices;
