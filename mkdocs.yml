site_name: jaxirt
use_directory_urls: false
exclude_docs: "*.py*"
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            extensions: [docs/doctests.py]
            show_source: false
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            filters: ["!^_", "!^(from_archive|as_anchors|one_factor|common_curves)$"]
nav:
  - Quick start: index.md
  - Guides:
      - data.md
      - irt.md
      - families.md
      - checks.md
      - surprisal.md
      - jpd.md
      - studies.md
      - plots.md
      - cli.md
      - core.md
      - scaling.md
  - Reference:
      - translation.md
      - methods.md
      - performance.md
      - saving.md
      - limits.md
      - api.md
