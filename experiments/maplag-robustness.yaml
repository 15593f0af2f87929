# What rewrites do for the default scorer, with the targeted attack run afresh on each model.
vary:
  prompt: [3, 5]
steps:
  study:
    command: maplag study
    table: cells
    options:
      data: $data/asap/training_set_rel3.tsv
      prompt: $prompt
      set:
        study:
          folds_file: $data/asap/folds.csv
          models: [best]
          settings: [[0.3, 0.5]]
          seeds: [0]
          attacked_essays: 40
