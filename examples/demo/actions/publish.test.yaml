tests:
  - name: a typo is fixed, and a breaking change is pointed out
    run: { action: publish, context: { kind: card, file: active/F_1.md, title: Dark mode } }
    replies:
      draft: { ok: "" }
      proofread: [{ fail: "2:teh" }, { ok: "" }]
      fix-typos: { ok: "" }
      publish: { ok: "BREAKING: a setting is gone." }
      warn: { ok: "" }
      record: { ok: "" }
    expect:
      status: completed
      steps: [draft, proofread, fix-typos, proofread, publish, warn, record]
      sent: { record: a setting is gone }

  - name: a note with a typo that stays is not published
    run: { action: publish, context: { kind: card, file: active/F_1.md, title: Dark mode } }
    replies:
      draft: { ok: "" }
      proofread: { fail: "2:teh" }
      fix-typos: { ok: "" }
    expect:
      status: failed
      notRun: [publish, record]
