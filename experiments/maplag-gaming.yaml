# What padding, doubling, deleting, shuffling and rare words gain an essay from the default scorer.
vary:
  prompt: [5]
steps:
  train:
    command: maplag train
    options: {data: $data/asap/training_set_rel3.tsv, prompt: $prompt}
  audit:
    command: maplag audit
    options: {model: $train, data: $data/asap/training_set_rel3.tsv, prompt: $prompt, set: {audit.queries: 0}}
