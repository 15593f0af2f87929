# What rewrites do for the default scorer. Each model of the first fold is attacked afresh. Rare scores need all five
# folds, which are run at a small size.
vary:
  trial:
    - {trial: attack, size: 0.5, folds: [0], attacked: 100}
    - {trial: five folds, size: 0.1, folds: [0, 1, 2, 3, 4], attacked: 0}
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
          settings: [[0.3, $size]]
          folds: $folds
          attacked_essays: $attacked
