"""Writes customers.csv: invented purchases with three leaks in them.

Customers repeat, churn drifts with time, and a refund date exists only after a customer has left.
"""

import csv
from pathlib import Path

import numpy as np

random = np.random.default_rng(7)
rows = []
for customer in range(150):
    age, first_day = random.integers(18, 80), random.integers(0, 600)
    region = random.choice(["north", "south", "east", "west"])
    plan = random.choice(["basic", "plus", "pro"])
    habit, loyalty = random.lognormal(4, 0.5), random.normal(0, 2.5)
    for day in np.sort(first_day + random.choice(130, 10, replace=False)):
        date, visits = np.datetime64("2023-01-01") + day, random.poisson(4)
        odds = loyalty - 0.6 * (visits - 4) + 1.2 * (plan == "basic") + day / 150 - 3.5
        churned = int(random.logistic() < odds)
        refund = date + random.integers(3, 30) if churned else ""
        spend = round(habit * random.lognormal(0, 0.2), 2)
        rows.append([f"C{customer:04}", date, age, region, plan, spend, visits, refund, churned])

with Path(__file__).with_name("customers.csv").open("w", newline="") as file:
    writer = csv.writer(file, lineterminator="\n")
    names = "customer_id date age region plan spend visits refund_date churned"
    writer.writerows([names.split(), *sorted(rows, key=lambda row: row[1])])
