"""A made-up clinic, and thirty questions that a newcomer might ask of it."""

import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa

POLICY = """
[tables.patients]
unit = "patient_id"
unique = ["patient_id"]
[tables.appointments]
belongs_to = { patient_id = "patients.patient_id" }
unique = ["appointment_id"]
[tables.prescriptions]
belongs_to = { appointment_id = "appointments.appointment_id" }
[tables.labs]
belongs_to = { patient_id = "patients.patient_id" }
[tables.doctors]
public = true
unique = ["doctor_id"]
[tables.drugs]
public = true
unique = ["code"]
"""


def tables(people):
    rng = random.Random(3)
    rows = {name: [] for name in ("patients", "appointments", "prescriptions", "labs")}
    specialties, classes = ["general", "cardiology", "skin", "children"], ["antibiotic", "statin", "painkiller"]
    rows["doctors"] = [{"doctor_id": i, "name": f"Doctor {i}", "specialty": specialties[i % 4]} for i in range(12)]
    rows["drugs"] = [{"code": f"D{i:02}", "class": classes[i % 3], "generic": i % 2 == 0} for i in range(15)]
    for who in range(people):
        born = dt.date(1935, 1, 1) + dt.timedelta(days=rng.randrange(31_000))
        city, insurer = rng.choice(["Leeds", "York", "Hull", "leeds "]), rng.choice(["Acme", "Mutual", "State", None])
        own = {"born": born, "sex": rng.choice("FM"), "city": city, "insurer": insurer}
        rows["patients"].append({"patient_id": who, **own, "email": f"p{who}@{rng.choice('abc')}.example"})
        for _ in range(int(rng.paretovariate(1.8) * 2) - 2):
            number = len(rows["appointments"])
            rows["appointments"].append(
                {
                    "appointment_id": number,
                    "patient_id": who,
                    "doctor_id": rng.randrange(11),
                    "starts": dt.datetime(2024, 1, 1, rng.randrange(8, 18)) + dt.timedelta(days=rng.randrange(730)),
                    "minutes": rng.choice([10, 15, 20, 30, 45, None]),
                    "status": rng.choices(["attended", "no-show", "cancelled"], [8, 1, 1])[0],
                    "fee": Decimal(rng.randrange(2000, 20000)) / 100,
                }
            )
            for _ in range(rng.randrange(3)):
                drug = {
                    "code": f"D{rng.randrange(14):02}",
                    "days": rng.choice([5, 7, 28, 90]),
                    "cost": rng.lognormvariate(2, 1),
                }
                rows["prescriptions"].append({"appointment_id": number, **drug})
        for _ in range(rng.randrange(4)):
            taken = dt.date(2024, 1, 1) + dt.timedelta(days=rng.randrange(730))
            test = {"test": rng.choice(["hba1c", "ldl"]), "result": round(rng.gauss(45, 9), 1), "taken": taken}
            rows["labs"].append({"patient_id": who, **test})
    return {name: pa.Table.from_pylist(each) for name, each in rows.items()}


QUESTIONS = {
    "patients by age band and sex": """
        SELECT date_diff('year', born, DATE '2026-01-01') // 10 * 10 AS band, sex, count(*) AS n
        FROM patients GROUP BY ALL ORDER BY ALL""",
    "no-show rate by weekday": """
        SELECT dayname(starts) AS day, round(100.0 * avg((status = 'no-show')::int), 3) AS pct, count(*) AS n
        FROM appointments GROUP BY day""",
    "income by specialty and quarter": """
        SELECT d.specialty, date_trunc('quarter', a.starts) AS q, sum(a.fee) FROM appointments a
        JOIN doctors d ON d.doctor_id = a.doctor_id WHERE a.starts >= '2025-01-01' AND a.starts < '2026-01-01'
        GROUP BY 1, 2 ORDER BY 1, 2""",
    "patients never seen": """
        SELECT count(*) FROM patients p LEFT JOIN appointments a USING (patient_id) WHERE a.appointment_id IS NULL""",
    "patients with no lab": "SELECT count(*) FROM patients WHERE patient_id NOT IN (SELECT patient_id FROM labs)",
    "active patients by month": """
        SELECT strftime(starts, '%Y-%m') AS month, count(DISTINCT patient_id) FROM appointments
        WHERE year(starts) = 2025 GROUP BY month ORDER BY month""",
    "visits per patient": """
        SELECT count(*) * 1.0 / count(DISTINCT patient_id) AS per_patient FROM appointments
        WHERE status = 'attended'""",
    "median length by specialty": """
        SELECT specialty, median(minutes), avg(minutes) FROM appointments NATURAL JOIN doctors GROUP BY specialty""",
    "spread of results": """
        SELECT test, avg(result), stddev(result), percentile_cont(0.9) WITHIN GROUP (ORDER BY result) FROM labs
        GROUP BY test""",
    "days between visits": """
        WITH gaps AS (
            SELECT date_diff('day', lag(starts) OVER (PARTITION BY patient_id ORDER BY starts), starts) AS gap
            FROM appointments)
        SELECT avg(gap), median(gap) FROM gaps""",
    "returns within 30 days": """
        SELECT avg(CASE WHEN EXISTS (SELECT 1 FROM appointments b WHERE b.patient_id = a.patient_id
            AND b.starts > a.starts AND b.starts <= a.starts + INTERVAL 30 DAY) THEN 1.0 ELSE 0 END)
            FROM appointments a""",
    "latest result by city": """
        SELECT lower(trim(city)) AS city, avg(result) FROM patients JOIN (
            SELECT * FROM labs WHERE test = 'hba1c'
            QUALIFY row_number() OVER (PARTITION BY patient_id ORDER BY taken DESC, result) = 1) l USING (patient_id)
        GROUP BY 1""",
    "share of drug spending": """
        SELECT class, sum(cost) / sum(sum(cost)) OVER () AS share FROM prescriptions JOIN drugs USING (code)
        GROUP BY class""",
    "running income": """
        SELECT month(starts) m, sum(sum(fee)) OVER (ORDER BY month(starts)) FROM appointments
        WHERE starts BETWEEN '2024-01-01' AND '2024-12-31 23:59' GROUP BY m ORDER BY m""",
    "busiest doctors": """
        SELECT name, sum(fee) AS income FROM doctors JOIN appointments USING (doctor_id) GROUP BY name
        ORDER BY income DESC LIMIT 3""",
    "above-average spenders": """
        WITH spend AS (SELECT patient_id, sum(fee) AS total FROM appointments GROUP BY patient_id)
        SELECT count(*) FROM spend WHERE total > (SELECT avg(total) FROM spend)""",
    "dearer than usual for the doctor": """
        SELECT count(*) FROM appointments a WHERE fee > 1.5 * (SELECT avg(fee) FROM appointments
        WHERE doctor_id = a.doctor_id)""",
    "first-visit cohorts": """
        SELECT year(first_seen) AS cohort, count(*), avg(visits) FROM (
            SELECT patient_id, min(starts) AS first_seen, count(*) AS visits FROM appointments GROUP BY 1)
            GROUP BY 1""",
    "both drug classes": """
        SELECT count(*) FROM (
            SELECT patient_id FROM appointments JOIN prescriptions USING (appointment_id) JOIN drugs USING (code)
            WHERE class = 'statin'
            INTERSECT
            SELECT patient_id FROM appointments JOIN prescriptions USING (appointment_id) JOIN drugs USING (code)
            WHERE class = 'painkiller')""",
    "contacts of any kind": """
        SELECT kind, count(DISTINCT patient_id) FROM (
            SELECT patient_id, 'visit' AS kind FROM appointments UNION ALL SELECT patient_id, 'lab' FROM labs)
            GROUP BY kind""",
    "insurers": "SELECT coalesce(insurer, 'none') AS insurer, count(*) FROM patients GROUP BY 1 ORDER BY 2 DESC",
    "email domains": """
        SELECT split_part(email, '@', 2) AS domain, count(*) FROM patients WHERE email ILIKE '%.EXAMPLE'
        GROUP BY domain""",
    "range of dates and drugs used": """
        SELECT min(starts), max(starts), count(DISTINCT code)
        FROM appointments JOIN prescriptions USING (appointment_id)""",
    "drugs prescribed together": """
        SELECT x.class, y.class, count(*)
        FROM prescriptions a JOIN prescriptions b ON a.appointment_id = b.appointment_id
        JOIN drugs x ON x.code = a.code JOIN drugs y ON y.code = b.code WHERE x.class < y.class GROUP BY 1, 2""",
    "growth on last year": """
        WITH yearly AS (SELECT year(starts) AS y, sum(fee) AS income FROM appointments GROUP BY 1)
        SELECT this.y, this.income / last.income - 1 FROM yearly this JOIN yearly last ON this.y = last.y + 1""",
    "every doctor, even the idle": """
        SELECT d.name, count(a.appointment_id) FROM doctors d LEFT JOIN appointments a ON a.doctor_id = d.doctor_id
        GROUP BY d.name""",
    "top spenders": """
        SELECT patient_id, sum(fee) AS total FROM appointments GROUP BY patient_id ORDER BY total DESC LIMIT 10""",
    "double bookings": """
        SELECT count(*) FROM appointments a JOIN appointments b
        ON a.doctor_id = b.doctor_id AND a.starts = b.starts AND a.appointment_id < b.appointment_id""",
    "spending by quartile": """
        SELECT quartile, avg(total) FROM (
            SELECT ntile(4) OVER (ORDER BY sum(fee)) AS quartile, sum(fee) AS total FROM appointments
            GROUP BY patient_id) GROUP BY 1""",
    "drugs never prescribed": "SELECT code FROM drugs WHERE code NOT IN (SELECT code FROM prescriptions)",
}
