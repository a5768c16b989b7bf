# `make docs` builds this into build/site.
site_name: Stoker
site_description: Says why the GPU waits during training, and makes it stop.
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false  # Otherwise every page would load fonts from another host.
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    primary: blue grey
    accent: deep orange

extra_css: [site.css]

plugins:
  - search:
      # Also at dots, so that "DataLoader" finds stoker.DataLoader.
      separator: '[\s\-.,:=()\[\]"`/]+'

markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub makes, so that one link works on the site and in the plain files.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: index.md
  - Guide:
      - guide/start.md
      - guide/faster.md
      - guide/workers.md
      - guide/many-images.md
      - guide/memory.md
      - guide/slow-start.md
      - guide/servers.md
      - guide/how-fix-works.md
  - Reference:
      - reference/install.md
      - reference/commands.md
      - Python API: reference/api.md
      - reference/run.md
      - reference/causes.md
      - reference/reports.md
      - reference/readings.md
      - reference/top.md
      - reference/env.md
      - reference/try.md
      - reference/fix.md
      - reference/native.md
      - reference/cache.md
      - reference/loader.md
      - reference/tuning.md
      - reference/datasets.md
      - reference/trainers.md
      - reference/formats.md
      - reference/limits.md
  - Background:
      - Performance: performance.md
      - architecture.md
