steps:
  - { id: q, ask: Go on? }
  - command: printf %s {{steps.q.output.text}}
