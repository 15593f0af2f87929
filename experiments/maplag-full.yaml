# MA-PLAG's Tables 1 to 6 in full, with three seeds. It takes hours on a CPU.
vary:
  prompt: [2, 3, 4, 5]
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
          models: [bilstm, bigru, bert]
          settings: [[0.3, 0.5], [0.3, 0.75], [0.4, 0.5]]
          seeds: [0, 1, 2]
