params:
  - { id: mode, label: Mode, type: select, required: true, options: [{ value: exact, label: Exact }, { value: rough, label: Rough }] }
steps:
  - sql: select count(*) from users
