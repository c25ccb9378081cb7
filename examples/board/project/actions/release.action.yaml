label: Release
description: Checks a card, and announces it once someone agrees.
onState: doing
appliesTo: { kind: card }
steps:
  - parallel:
      - { label: Lint, command: echo No warnings. }
      - { label: Test, command: echo All tests pass. }
  - { label: Ask, ask: "Release {{card-title}}?" }
  - { label: Announce, command: "echo {{card-title}} is out." }
