tests:
  - name: two reviews of three are enough, and the summary is told of the third
    run: { action: panel-review }
    replies:
      panel-review#diff: { ok: "+black" }
      panel-review#reviews: [{ ok: It drops a row. }, { fail: overloaded }, { ok: It has no test. }]
      panel-review#summary: { ok: Two findings. }
    expect:
      output: Two findings.
      sent: { panel-review#summary: "Review 2: This reviewer failed." }

  - name: no change needs no reviewer
    run: { action: panel-review }
    replies:
      panel-review#diff: { ok: "" }
    expect: { output: There is nothing to review., notRun: [panel-review#reviews] }
