site_name: hdcvx
site_description: Sparse estimators as CVXPY programs, solved fast, each answer with its proof
theme:
  name: material
  font: false
nav:
  - index.md
  - estimators.md
  - constraints.md
  - best-subset.md
  - operators.md
  - certificates.md
  - conditions.md
  - theory.md
  - selection.md
  - inference.md
  - graphs.md
  - scikit-learn.md
  - plots.md
  - large-data.md
  - solvers.md
  - limits.md
  - benchmarks.md
  - architecture.md
  - api.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
