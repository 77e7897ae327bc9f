site_name: fastknn
site_description: Fast k-nearest-neighbour estimates of entropy and mutual information
strict: true
hooks: [docs/hooks.py]  # the home page, the navigation and the generated pages
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so the site needs no network
extra_css: [site.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: true}
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
