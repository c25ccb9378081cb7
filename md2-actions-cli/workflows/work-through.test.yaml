replies:
  work-through#task: { ok: { commitMessage: Do a task } }
  work-through#commit: { ok: "" }
tests:
  - name: each open task gets a round of its own
    run: { action: work-through }
    replies:
      work-through#open: [{ ok: "- [ ] Paint\n- [ ] Dry" }, { ok: "- [ ] Dry" }, { ok: "" }]
    expect:
      sent: { work-through#task: [Paint, Dry] }

  - name: a round that ticks nothing off ends the run
    run: { action: work-through }
    replies:
      work-through#open: { ok: "- [ ] Paint" }
    expect: { status: failed, error: ticked off no task }
