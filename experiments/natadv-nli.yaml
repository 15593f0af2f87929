# NaturalAdversaries' Table 2 for NLI. It trains on ANLI's folder, whichever splits that holds, plus SNLI.
vary:
  recipe:
    - {recipe: ig, method: natadv, attribution: ig, count: 1800}
    - {recipe: textfooler, method: textfooler, attribution: null, count: 150}
    - {recipe: hotflip, method: hotflip, attribution: null, count: 150}
    - {recipe: lime, method: natadv, attribution: lime, count: 900}
steps:
  generate:
    command: natadv generate
    options:
      config: anli
      data: [$data/anli, $data/snli/train_sample.csv]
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
      data: $generate/failures.jsonl
      replay: $data/snli/train_sample.csv
      test: $data/snli/snli_1.0_test_hard.jsonl.gz
      set: {hardening.examples: 150}
