tests:
  - name: it expects what does not happen
    run: { action: slow }
    replies: { "slow#1": { ok: "" } }
    expect: { status: failed }
