label: Site status
description: Says how many features the site lists, and its latest news.
appliesTo: { kind: project }
steps:
  - { id: features, pageSize: features }
returns: "{{steps.features.output.lines}} features. Latest: {{latest-news}}"
