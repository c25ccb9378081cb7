label: Capitals later
appliesTo: { kind: selection }
command: sleep 0.7; printf %s {{selection}} | tr a-z A-Z
apply: replace
