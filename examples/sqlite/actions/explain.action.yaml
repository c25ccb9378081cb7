label: Explain the table
appliesTo: { kind: table }
steps:
  - columns
  - id: explain
    toolScope: none
    prompt: |
      Explain what the table {{table}} is for. It has these columns: {{steps.columns.output}}

      The whole database:
      {{db-schema}}
