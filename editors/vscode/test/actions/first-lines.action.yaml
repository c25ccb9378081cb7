label: First lines
description: Shows the start of a file.
appliesTo: { kind: file }
args:
  - { name: count, type: integer, required: true, description: How many lines. }
  - { name: share, type: number, default: 1 }
  - { name: serial, type: integer, default: 12345678901234567 }
  - { name: note, type: string, default: usual }
params:
  - { id: heading, label: Heading, type: text }
  - id: letters
    label: Letters
    type: select
    options: [{ label: Lower case, value: a-z }, { label: Upper case, value: A-Z }]
  - { id: tone, label: Tone, type: select, default: calm, options: [{ label: Calm, value: calm }] }
command: |
  echo {{params.heading}}
  echo {{args.share}} {{args.serial}} [{{args.note}}] [{{params.tone}}]
  head -n {{args.count}} {{paths}} | tr a-z {{params.letters}}
