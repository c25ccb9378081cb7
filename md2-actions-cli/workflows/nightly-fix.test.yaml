tests:
  - name: tests that pass need no agent
    run: { action: nightly-fix }
    replies:
      nightly-fix#tests: { ok: "" }
      nightly-fix#changes: { ok: "" }
    expect: { output: The tests pass., notRun: [nightly-fix#fix] }

  - name: the agent is shown the failure, and its fix is committed
    run: { action: nightly-fix }
    replies:
      nightly-fix#tests: [{ fail: 2 + 2 is 5 }, { ok: "" }]
      nightly-fix#fix: { ok: Mended. }
      nightly-fix#changes: { ok: sum.c }
      nightly-fix#commit: { ok: "" }
    expect:
      output: "The fix is on the branch nightly/{{run-id}}."
      sent: { nightly-fix#fix: 2 + 2 is 5 }
