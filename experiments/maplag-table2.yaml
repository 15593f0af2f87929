# MA-PLAG's Table 2 with one seed.
vary:
  prompt: [3, 5, 4, 2]
steps:
  study:
    command: maplag study
    table: cells
    options:
      data: $data/asap/training_set_rel3.tsv
      prompt: $prompt
      set:
        network.glove: $data/glove/glove.6B.50d.top50k.txt.gz
        study:
          folds_file: $data/asap/folds.csv
          models: [bilstm, bigru]
          settings: [[0.3, 0.5]]
          seeds: [0]
