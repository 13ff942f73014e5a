-- The range in WHERE makes the months public, so no epsilon goes to finding them.
select date_trunc('month', InvoiceDate) as month, sum(Quantity * UnitPrice) as revenue
from retail
where InvoiceDate >= date '2010-12-01' and InvoiceDate < date '2012-01-01'
group by date_trunc('month', InvoiceDate)
order by month;
