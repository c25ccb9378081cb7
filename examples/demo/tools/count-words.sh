# Gets {"path":"…"} on stdin. A real tool would use a JSON parser.
path=$(sed 's/.*"path":"\([^"]*\)".*/\1/')
words=$(wc -w <"$path") || exit
echo "{\"words\": $words}"
