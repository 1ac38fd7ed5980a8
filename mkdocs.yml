site_name: toolpickr-integrations
site_description: Give an agent only the tools it needs.
site_dir: build/site
use_directory_urls: false  # So that the pages also open as files.
extra_css: [docs/site.css]
hooks: [docs/hooks.py]
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md, toolpickr_integrations]

# Paths start at the repository's root. The hook adds each other page of docs/ to Reference.
nav:
  - Home: README.md
  - Guides:
      - docs/langchain.md
      - docs/llamaindex.md
      - docs/own-loops.md
      - docs/catalog.md
      - docs/openapi.md
      - docs/mcp.md
      - docs/mcp-upstreams.md
      - docs/ranking.md
      - docs/foresight.md
      - docs/observing.md
      - docs/evaluation.md
      - docs/deployment.md
      - docs/postgres.md
  - Reference:
      - docs/api.md
      - docs/glossary.md
  - Project:
      - docs/benchmarks.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md

validation:
  omitted_files: ignore  # Such as training/README.md, which joins the site through a link.
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false  # Its fonts would come from the network.
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            extensions: [dataclasses, docs/api_members.py]  # The first makes signatures of fields.
            filters: public
            group_by_category: false
            inherited_members: true
            line_length: 100
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
