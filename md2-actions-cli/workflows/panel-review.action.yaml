label: Panel review
description: Has three reviewers read the changes at once, and sums up what they find.
args:
  - { name: base, type: string, default: HEAD, description: The commit or branch to compare with. }
budget: { usd: 5 }
idleTimeout: 15m
steps:
  - { id: diff, command: "git diff --merge-base --end-of-options {{args.base}}" }
  - { stop: There is nothing to review., unless: "{{steps.diff.stdout}}" }
  - id: reviews
    each: [wrong results and lost data, security, missing tests and unclear code]
    jobs: 3
    need: 2
    prompt: |
      Review this change for one thing only: {{item}}. Change no file.
      Give each finding with its file and line.

      {{steps.diff.stdout}}
  - id: summary
    prompt: |
      Merge these reviews into one list, the gravest finding first. Drop what is said twice.
      {% for review in steps.reviews.output %}

      Review {{loop.index}}: {{ review | default('This reviewer failed. Say so.') }}
      {% endfor %}
