# NaturalAdversaries' Table 2 for hate speech. The unseen model is a sentiment model tuned on HateXplain.
# The attacks confirm too few failures to tune on, so they give all 150 attacked texts, with their sources' labels.
vary:
  recipe:
    - {recipe: ig, method: natadv, attribution: ig, count: 900, rows: failures.label}
    - {recipe: textfooler, method: textfooler, attribution: null, count: 150, rows: candidates.requested}
    - {recipe: hotflip, method: hotflip, attribution: null, count: 150, rows: candidates.requested}
    - {recipe: lime, method: natadv, attribution: lime, count: 900, rows: failures.label}
steps:
  generate:
    command: natadv generate
    rows: $rows
    options: {config: dynahate, data: $data/dynahate/dynahate.csv.gz, method: $method, attribution: $attribution, count: $count}
  unseen:
    command: natadv harden
    options:
      data: $data/hatexplain/valid.csv
      target: distilbert/distilbert-base-uncased-finetuned-sst-2-english
      label_map: {hatespeech: NEGATIVE, offensive: NEGATIVE, normal: POSITIVE}
      set: {hardening.replay: 0, hardening.layers: 3, hardening.training: {epochs: 1, learning_rate: 1.0e-4}}
  transfer:
    command: natadv evaluate
    options: {data: $generate/failures.jsonl, target: $unseen, label_map: {hate: NEGATIVE, nothate: POSITIVE}}
  harden:
    command: natadv harden
    options:
      config: dynahate
      data: $generate_rows
      replay: $data/dynahate/dynahate.csv.gz
      test: $data/hatecheck/test_suite_cases.csv
      set: {hardening.examples: 150}
