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
  - Start:
      - Overview and limits: index.md
      - installing.md
      - tutorial.md
      - glossary.md
  - Guides:
      - writing.md
      - restarting.md
      - reading.md
      - streams.md
      - remote.md
      - compression.md
      - gpu.md
      - openpmd.md
      - queries.md
      - xarray.md
      - conversion.md
      - foreign.md
  - Speed:
      - tuning.md
      - async.md
      - layouts.md
      - staging.md
      - benchmarks.md
  - Migrating:
      - adios2.md
      - openpmd-api.md
  - Reference:
      - options.md
      - Command line: cli.md
      - API:
          - api/bp5.md
          - api/openpmd.md
          - api/analysis.md
          - api/conversion.md
          - api/layouts.md
          - api/staging.md
          - api/device.md
          - api/adios2.md
          - api/compat.md
      - errors.md
      - guarantees.md
      - converted.md
  - Developing:
      - contributing.md
      - architecture.md
      - bp5-layout.md
      - format.md
      - protocol.md
      - extending.md
      - testing.md
