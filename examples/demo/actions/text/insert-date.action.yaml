label: Insert the date
appliesTo: { kind: selection }
command: printf %s "$(date +%F)"
apply: insert
