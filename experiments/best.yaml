# The default scorer on all eight ASAP prompts and the five standard folds.
vary:
  prompt: [1, 2, 3, 4, 5, 6, 7, 8]
steps:
  study:
    command: maplag study
    table: cells
    options:
      data: $data/asap/training_set_rel3.tsv
      prompt: $prompt
      set:
        study: {models: [best], settings: [], folds: [0, 1, 2, 3, 4], folds_file: $data/asap/folds.csv}
