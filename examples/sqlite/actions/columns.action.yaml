label: List the columns
appliesTo: { kind: table }
steps:
  - id: read
    sql:
      query: select name, type from pragma_table_info(?)
      values: ["{{table}}"]
returns: "{{steps.read.output.rows}}"
