site_name: bp5
site_dir: build/site
strict: true
theme:
  name: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            inherited_members: true
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - installing.md
  - tutorial.md
  - glossary.md
  - Using:
      - writing.md
      - reading.md
      - streams.md
      - remote.md
      - openpmd.md
      - compression.md
      - gpu.md
      - analysis.md
      - conversion.md
      - foreign.md
      - cli.md
      - migrating.md
      - adios2.md
  - Speed:
      - async.md
      - tuning.md
      - layouts.md
      - benchmarks.md
  - Reference:
      - options.md
      - guarantees.md
      - bp5-layout.md
      - format.md
      - protocol.md
      - api.md
      - architecture.md
      - contributing.md
