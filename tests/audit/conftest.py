import numpy as np
import pandas as pd
import pytest


def filter_findings(report, rule):
    return [finding for finding in report.findings if finding.rule == rule]


def summarize_failures(report):
    return [
        (finding.rule, finding.severity, finding.columns)
        for finding in report.get_failing_findings()
    ]


@pytest.fixture
def visits():
    """60 customers with 10 visits item, on days 0 to 599 in customer order."""
    random = np.random.default_rng(0)
    customer = np.repeat(np.arange(60), 10)
    spend = random.normal(size=600)
    return pd.DataFrame(
        {
            "customer": customer,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600), "D"),
            "height": random.normal(170, 9, 60)[customer],
            "spend": spend,
            "wait": random.normal(size=600),
            "y": spend + 2 * random.normal(size=60)[customer] + 0.3 * random.normal(size=600),
        }
    )
