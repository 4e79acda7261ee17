site_name: llforge
site_description: LLVM 22 for Python
strict: true
use_directory_urls: false  # So that the built pages also work as files.
hooks: [docs/hooks/sources.py, docs/hooks/reference.py]
exclude_docs: hooks/
watch: [src, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The reader's own, so that nothing is fetched from another host.
  icon:
    logo: material/anvil
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
      toggle: {icon: material/weather-night, name: Dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      toggle: {icon: material/weather-sunny, name: Light}
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 4}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/hooks/public_view.py]
            filters: ["!^_", "^__(call|getitem)__$"]
            heading_level: 3
            line_length: 96
            members_order: source
            merge_init_into_class: true
            overloads_only: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true

nav:
  - Guide:
      - Introduction: index.md
      - tutorial.md
      - IR:
          - building.md
          - editing.md
          - patterns.md
          - data.md
          - json-format.md
      - Front ends:
          - front-ends.md
          - c-abi.md
          - debug-info.md
      - Optimising:
          - passes.md
          - python-passes.md
          - profiles.md
          - transformations.md
          - analyses.md
          - source-view.md
          - checking.md
          - proving.md
      - Running and compiling:
          - jit.md
          - calls.md
          - arrays.md
          - traps.md
          - targets.md
          - Programs and libraries: programs.md
          - lto.md
          - batch.md
          - command-line.md
      - Coming from:
          - llvmlite: from-llvmlite.md
          - OCaml: from-ocaml.md
          - Haskell: from-haskell.md
      - About:
          - Mistakes and limits: safety.md
          - performance.md
          - architecture.md
  - Reference:
      - Overview: reference/index.md
      - reference/modules.md
      - reference/values.md
      - reference/builder.md
      - reference/types.md
      - reference/attributes.md
      - reference/data.md
      - reference/instructions.md
      - reference/patterns.md
      - reference/debug-nodes.md
      - reference/passes.md
      - reference/transform.md
      - reference/analysis.md
      - reference/targets.md
      - reference/jit.md
      - reference/front-ends.md
      - reference/batch.md
      - reference/check.md
      - reference/errors.md
  - Examples:
      - examples/calculator.py.md
      - examples/peephole.py.md
      - examples/profiler.py.md
      - examples/edge_counts.py.md
      - examples/unchecked_malloc.py.md
      - examples/exceptions.py.md
      - examples/generator.py.md
      - examples/python_api.py.md
      - examples/numeric.py.md
      - examples/pebble.py.md
      - examples/primes.pebble.md
