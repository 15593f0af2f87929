# What rewrites do for the default scorer when training essays are few. Each model is attacked afresh.
vary:
  trial:
    - {trial: phrase 300, rewriter: phrase, essays: 300, attacked: 40}
    - {trial: phrase 100, rewriter: phrase, essays: 100, attacked: 0}
    - {trial: synonym 300, rewriter: synonym, essays: 300, attacked: 40}
steps:
  study:
    command: maplag study
    table: cells
    options:
      data: $data/asap/training_set_rel3.tsv
      prompt: 5
      rewriter: $rewriter
      set:
        filter.test_phrases: 0
        study:
          folds_file: $data/asap/folds.csv
          settings: [[0.3, 0.5]]
          training_essays: $essays
          attacked_essays: $attacked
