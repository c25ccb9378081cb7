label: Release
steps:
  - { id: tries, label: Try, command: "echo {{round}}", repeat: { until: "{{ round == 2 }}", max: 3 } }
  - { id: names, label: "Pack {{item}}", each: [pear, apple], command: "printf %s {{item}}" }
  - { id: where, ask: "Release {{card-title}}? {{steps.names.output}}", options: [staging, production] }
  - { command: "echo {{card-id}} {{steps.where.output.choice}} {{steps.where.output.text}} >>released" }
