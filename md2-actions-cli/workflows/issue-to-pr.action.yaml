label: Issue to pull request
description: Plans, builds and reviews what the typed text asks for, and opens a pull request.
createWorkTree: true
budget: { usd: 20 }
idleTimeout: 15m
steps:
  - { fail: Type the issue's text., unless: "{{card-prompt}}" }
  - id: plan
    session: author
    prompt: |
      Plan the change that this issue asks for, in a few steps. Change no file yet.

      {{card-prompt}}
    output: { type: object, items: [{ name: title, type: string }, { name: plan, type: string }] }
  - repeat: { until: "{{ steps.review.output.problems | length == 0 }}", max: 4, atMax: continue }
    steps:
      - id: build
        session: author
        prompt: |
          {% if round == 1 %}
          Carry out your plan, with tests. Do not commit.
          {% else %}
          A reviewer has found these problems. Mend them, and do not commit.
          {% for problem in last.review.output.problems %}
          - {{problem}}
          {% endfor %}
          {% endif %}
      - { id: diff, command: git add --all && git diff --cached }
      - { fail: The agent has changed nothing., unless: "{{steps.diff.stdout}}" }
      - id: review
        prompt: |
          List what is wrong with this change, or missing from it. If it is good, list nothing.

          The issue: {{card-prompt}}

          {{steps.diff.stdout}}
        output: { type: object, items: [{ name: problems, type: array, items: string }] }
  - { id: commit, command: "git commit -qm {{steps.plan.output.title}}" }
  - id: next
    ask: "{{steps.plan.output.title}}: open a pull request? Problems left: {{ steps.review.output.problems | default('none') }}"
    options: [open, keep]
  - { stop: "The work is on the branch {{card-branch}}.", if: "{{ steps.next.output.choice == 'keep' }}" }
  - id: open
    command: |
      git push -q -u origin {{card-branch}}
      gh pr create --base {{base-branch}} --title {{steps.plan.output.title}} --body-file -
    stdin: "{{steps.plan.output.plan}}"
  - removeWorkTree: true
returns: "{{steps.open.stdout}}"
