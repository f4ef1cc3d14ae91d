- id: heldout-lint
  name: heldout lint
  description: Find data leakage in scripts and notebooks, without running them.
  entry: heldout lint
  language: python
  types_or: [python, jupyter]
  require_serial: true
