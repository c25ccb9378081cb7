# Stands in for an agent, so that the demo needs no key: it repeats the prompt's topic.
topic=$(sed -n 's/^Topic: //p' | tr -d '"\\\n')
printf '{"headline": "%s"}\n' "$topic"
