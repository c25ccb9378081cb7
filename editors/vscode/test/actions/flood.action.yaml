label: Flood
command: sleep 1; seq 1000000; echo 'the <b>real</b> error' >&2; exit 3
