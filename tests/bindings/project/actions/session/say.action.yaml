args: [{ name: text, type: string, required: true }]
command: echo {{args.text}}
