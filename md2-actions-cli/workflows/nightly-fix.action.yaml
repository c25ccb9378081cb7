label: Nightly fix
description: Runs the tests in a worktree of its own, and leaves a fix on a branch if they fail.
# To have `md2-actions watch` start it each night, take the `#` off the next line.
# schedule: { cron: "0 3 * * *" }
createWorkTree: { branch: "nightly/{{run-id}}" }
budget: { usd: 10 }
idleTimeout: 30m
steps:
  # Put your project's test command here.
  - id: tests
    command: make test
    retry:
      attempts: 4
      between:
        - id: fix
          session: fixer
          allow: ["Bash(make test)"]
          prompt: |
            The tests fail. Mend the cause, and weaken no test. Do not commit.

            {{steps.tests.output}}
  - { id: changes, command: git add --all && git diff --cached --name-only }
  - { id: commit, command: git commit -qm 'Mend the failing tests', if: "{{steps.changes.stdout}}" }
  - removeWorkTree: true
  - { stop: The tests pass., unless: "{{steps.changes.stdout}}" }
returns: "The fix is on the branch {{card-branch}}."
