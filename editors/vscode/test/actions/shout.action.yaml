label: Shout
appliesTo: { kind: selection }
command: echo {{selection}} | tr a-z A-Z
apply: replace
