"""Lessons on leakage. Each runs the code that it shows, on generated data."""

# Titles by name. Each name is a module of this package that defines `add_sections(lesson)`.
LESSONS = {
    "identity": "Group leakage: the model recognises the customer",
    "time": "Temporal leakage: grouped folds still train on the future",
    "preparation": "Preprocessing leakage: train-test contamination by a scaler",
    "pipeline": "Pipelines: preprocessing inside cross-validation",
    "selection": "Feature selection before cross-validation fits noise",
    "overlap": "Group overlap: a small score gap proves nothing",
    "hindsight": "Target leakage: a column known only after the outcome",
    "soundness": "Model persistence: check a saved model",
    "contamination": "Benchmark contamination: test questions inside training documents",
}
