# NaturalAdversaries' Table 2 for hate speech. The unseen model is a sentiment model tuned on HateXplain.
vary:
  recipe:
    - {recipe: ig, method: natadv, attribution: ig, count: 900}
    - {recipe: textfooler, method: textfooler, attribution: null, count: 150}
    - {recipe: hotflip, method: hotflip, attribution: null, count: 150}
    - {recipe: lime, method: natadv, attribution: lime, count: 900}
steps:
  generate:
    command: natadv generate
    options: {config: dynahate, data: $data/dynahate/dynahate.csv.gz, method: $method, attribution: $attribution, count: $count}
  unseen:
    command: natadv harden
    options:
      data: $data/hatexplain/valid.csv
      target: distilbert/distilbert-base-uncased-finetuned-sst-2-english
      label_map: {hatespeech: NEGATIVE, offensive: NEGATIVE, normal: POSITIVE}
      set: {hardening.layers: 3, hardening.training: {epochs: 1, learning_rate: 1.0e-4}}
  transfer:
    command: natadv evaluate
    options: {data: $generate/failures.jsonl, target: $unseen, label_map: {hate: NEGATIVE, nothate: POSITIVE}}
  harden:
    command: natadv harden
    options:
      config: dynahate
      data: $generate/failures.jsonl
      replay: $data/dynahate/dynahate.csv.gz
      test: $data/hatecheck/test_suite_cases.csv
      set: {hardening.examples: 150}
