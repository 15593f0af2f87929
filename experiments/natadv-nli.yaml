# NaturalAdversaries' Table 2 for NLI. It trains on ANLI's folder, whichever splits that holds, plus SNLI.
# The judges cannot show 90% precision on ANLI, so their threshold is fixed.
vary:
  recipe:
    - {recipe: ig, method: natadv, attribution: ig, count: 1200}
    - {recipe: textfooler, method: textfooler, attribution: null, count: 50}
    - {recipe: hotflip, method: hotflip, attribution: null, count: 100}
    - {recipe: lime, method: natadv, attribution: lime, count: 600}
steps:
  generate:
    command: natadv generate
    options:
      config: anli
      data: [$data/anli, $data/snli/train_sample.csv]
      method: $method
      attribution: $attribution
      count: $count
      set: {judging.threshold: 0.95}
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
