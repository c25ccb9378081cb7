label: Slow
steps:
  - { label: Prepare, command: echo first }
  - { label: Wait, command: echo begun; test -e hurry || sleep 600 }
finally:
  - { label: Clean up, command: sleep 1; echo >>cleaned }
