label: First lines
description: Shows the start of a file.
appliesTo: { kind: file }
args:
  - { name: count, type: integer, required: true, description: How many lines. }
params:
  - { id: heading, label: Heading, type: text }
  - id: letters
    label: Letters
    type: select
    options: [{ label: Lower case, value: a-z }, { label: Upper case, value: A-Z }]
command: echo {{params.heading}}; head -n {{args.count}} {{paths}} | tr a-z {{params.letters}}
