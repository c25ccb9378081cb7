agent: asking
streaming: true
prompt: Hello.
