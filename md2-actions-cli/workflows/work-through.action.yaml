label: Work through a plan
description: Does a plan's open tasks, one for each commit, until none is left.
args:
  - { name: plan, type: string, default: PLAN.md, description: "A committed Markdown file with a `- [ ]` line for each task." }
createWorkTree: true
budget: { usd: 30 }
idleTimeout: 15m
steps:
  - repeat: { until: "{{ not steps.open.stdout }}", max: 50 }
    steps:
      # `grep` exits with 1 if it finds nothing.
      - { id: open, command: "grep -e '^ *[-*] \\[ \\]' -- {{args.plan}} || test $? = 1" }
      - if: "{{steps.open.stdout}}"
        steps:
          - fail: "The last round has ticked off no task of {{args.plan}}."
            if: "{{ steps.open.stdout == last.open.stdout }}"
          - id: task
            prompt: |
              Do this task of {{args.plan}}, and no other. Then tick it off there. Do not commit.

              {{ steps.open.stdout | lines | first | trim }}
            output: { type: object, items: [{ name: commitMessage, type: string }] }
          - { id: commit, command: "git add --all && git commit -qm {{steps.task.output.commitMessage}}" }
returns: "Each task of {{args.plan}} is done, on the branch {{card-branch}}."
