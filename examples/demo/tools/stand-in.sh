# Stands in for an agent, so that the demo needs no key: it answers with the prompt's first line.
read -r first_line
printf '{"headline": "%s"}\n' "$(printf %s "$first_line" | tr -d '"\\')"
