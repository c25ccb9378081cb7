tests:
  - name: the agent is told the columns and the schema
    run:
      action: explain
      context: { kind: table, table: users, db-schema: "create table users (email);" }
    replies:
      columns#read: { ok: { rows: [{ name: email, type: TEXT }], changed: 0 } }
      explain#explain: { ok: It holds the users. }
    expect:
      output: It holds the users.
      sent: { columns#read: users, explain#explain: create table users }
