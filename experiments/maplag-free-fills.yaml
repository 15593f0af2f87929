# MA-PLAG's Tables 1 and 2 with its own free fills, its threshold and no guards. To fit a CPU, it has the quick filter,
# four fills a phrase and MiniLM for the sentences.
vary:
  prompt: [3, 5]
steps:
  study:
    command: maplag study
    table: cells
    options:
      data: $data/asap/training_set_rel3.tsv
      prompt: $prompt
      config: paper
      set:
        precision: auto
        sentences.model: sentence-transformers/all-MiniLM-L6-v2
        infill: {fills: 4, beams: 4, context: 8}
        filter: {model: distilbert/distilroberta-base, fit: marginals, test_phrases: 0}
        best.screen: false
        network.glove: $data/glove/glove.6B.50d.top50k.txt.gz
        study:
          folds_file: $data/asap/folds.csv
          models: [bilstm]
          settings: [[0.3, 0.5]]
