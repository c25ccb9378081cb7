replies:
  issue-to-pr#plan: { ok: { title: Add a dark mode, plan: Paint it black. } }
  issue-to-pr#build: { ok: Done. }
  issue-to-pr#diff: { ok: "+black" }
  issue-to-pr#review: { ok: { problems: [] } }
  issue-to-pr#commit: { ok: "" }
tests:
  - name: what the reviewer finds is mended before the pull request
    run: { action: issue-to-pr, prompt: The page is too bright. }
    replies:
      issue-to-pr#review: [{ ok: { problems: [It has no test.] } }, { ok: { problems: [] } }]
      issue-to-pr#next: { choice: open }
      issue-to-pr#open: { ok: "https://example.com/pull/1" }
    expect:
      output: https://example.com/pull/1
      sent:
        issue-to-pr#build: [Carry out your plan, "- It has no test."]

  - name: nothing is pushed if the work is to stay on its branch
    run: { action: issue-to-pr, prompt: The page is too bright. }
    replies:
      issue-to-pr#next: { choice: keep }
    expect:
      notRun: [issue-to-pr#open]

  - name: an agent that changes nothing fails the run
    run: { action: issue-to-pr, prompt: The page is too bright. }
    replies:
      issue-to-pr#diff: { ok: "" }
    expect: { status: failed, error: changed nothing }
