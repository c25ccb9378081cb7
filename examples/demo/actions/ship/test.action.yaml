description: Checks that no page in a folder is empty.
hidden: true
args:
  - { name: folder, type: string, required: true }
cwd: "{{args.folder}}"
command: for page in *.txt; do test -s "$page" || exit 1; done
