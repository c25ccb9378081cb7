label: Tidy up
appliesTo: { kind: folder }
agent: asking
prompt: Tidy up.
