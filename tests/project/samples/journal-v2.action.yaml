timeout: 1h
budget: { tokens: 1000 }
env: { MODE: sample }
steps:
  - parallel:
      - { prompt: Hello. }
      - { command: exit 1, retry: { attempts: 2, between: [{ command: "true" }] }, continueOnError: true }
  - { id: slow, timeout: 50ms, steps: [{ command: sleep 5 }], continueOnError: true }
  - { id: words, use: say, each: [a, b, c], unless: { value: "{{item}}", equals: b }, with: { word: "{{item}}" } }
  - { id: agree, ask: Go on? }
onFailure:
  - { command: "true" }
finally:
  - { id: tidy, command: "true" }
returns: "{{steps.words.output}}"
