label: Sort lines
appliesTo: { kind: selection }
command: printf %s {{selection}} | sort
apply: replace
