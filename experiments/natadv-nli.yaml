# NaturalAdversaries' Table 2 for NLI. It trains on ANLI's folder, whichever splits that holds, plus SNLI.
# The attacks confirm too few failures to tune on, so they give all 150 attacked texts, with their sources' labels.
vary:
  recipe:
    - {recipe: ig, method: natadv, attribution: ig, count: 1500, rows: failures.label}
    - {recipe: textfooler, method: textfooler, attribution: null, count: 150, rows: candidates.requested}
    - {recipe: hotflip, method: hotflip, attribution: null, count: 150, rows: candidates.requested}
    - {recipe: lime, method: natadv, attribution: lime, count: 900, rows: failures.label}
steps:
  generate:
    command: natadv generate
    rows: $rows
    options:
      config: anli
      data: [$data/anli, $data/snli/train_sample.csv]
      judge: [MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli, MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli]
      method: $method
      attribution: $attribution
      count: $count
  transfer:
    command: natadv evaluate
    options: {data: $generate/failures.jsonl, target: cross-encoder/nli-MiniLM2-L6-H768}
  harden:
    command: natadv harden
    options:
      config: anli
      data: $generate_rows
      replay: $data/snli/train_sample.csv
      test: $data/snli/snli_1.0_test_hard.jsonl.gz
      set: {hardening.examples: 150}
