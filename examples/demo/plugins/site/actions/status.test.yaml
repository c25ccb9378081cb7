tests:
  - name: it sums the site up
    run: { action: status, context: { kind: project, latest-news: Dark mode is here. } }
    replies: { status#features: { ok: { lines: 3 } } }
    expect: { output: "3 features. Latest: Dark mode is here." }
