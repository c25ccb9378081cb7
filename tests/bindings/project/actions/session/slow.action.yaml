command: echo $PPID; exec sleep 5
