label: Slow
steps:
  - { label: Wait, command: echo begun; test -e hurry || sleep 600 }
