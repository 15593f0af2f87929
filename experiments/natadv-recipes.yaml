# What each part of the default adds to the yield. `paper` is the paper's rows and decoding, on the default's budget.
vary:
  recipe:
    - {recipe: default, set: {}}
    - {recipe: label filter, set: {judging.use_filter: true}}
    - {recipe: no guidance, set: {decoding.guidance: 0}}
    - recipe: paper
      set:
        probe.mistakes: false
        decoding: {familiar: 0, temperature: 1, guidance: 0, plausible: 0, variety: 0, repeats: true, tokens: 150}
    - {recipe: relearning, set: {relearn_after: 225}}
    - {recipe: random keys, set: {probe.keys: random}}
steps:
  generate:
    command: natadv generate
    options: {config: dynahate, data: $data/dynahate/dynahate.csv.gz, count: 900, set: $set}
