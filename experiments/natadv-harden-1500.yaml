# toxic-bert tuned on 1,500 of our failures, tested on HateCheck. Duplicates grow with the count, so the yield falls.
steps:
  generate:
    command: natadv generate
    options: {config: dynahate, data: $data/dynahate/dynahate.csv.gz, count: 13500, set: {probe.seeds: 1500}}
  failures:
    command: natadv harden
    options:
      config: dynahate
      data: $generate/failures.jsonl
      replay: $data/dynahate/dynahate.csv.gz
      test: $data/hatecheck/test_suite_cases.csv
      set: {hardening.examples: 1500, hardening.mentions: 1.2, hardening.training.epochs: 2}
