select sum(Quantity * UnitPrice) as revenue
from retail;
