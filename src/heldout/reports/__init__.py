"""Operations on finished reports: baselines, redaction, loading and merging."""
