# MA-PLAG's Tables 3 to 6, with one seed. The paper's own figures are in results/maplag-paper.csv.
vary:
  prompt: [3, 5]
steps:
  study:
    command: maplag study
    table: cells
    options:
      data: $data/asap/training_set_rel3.tsv
      prompt: $prompt
      rewriter: synonym
      set:
        sentences.share: 0.2
        guards.level: false
        network.glove: $data/glove/glove.6B.50d.top50k.txt.gz
        study:
          folds_file: $data/asap/folds.csv
          models: [bilstm, bigru, bert]
          settings: [[0.3, 0.75], [0.4, 0.5]]
          seeds: [0]
