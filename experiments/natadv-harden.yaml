# toxic-bert tuned on 150 of our failures, against the control of 150 random real rows, tested on HateCheck.
vary:
  seed: [0, 1, 2]
steps:
  generate:
    command: natadv generate
    options: {config: dynahate, data: $data/dynahate/dynahate.csv.gz, count: 900}
  failures:
    command: natadv harden
    options: &tuning
      config: dynahate
      data: $generate/failures.jsonl
      replay: $data/dynahate/dynahate.csv.gz
      test: $data/hatecheck/test_suite_cases.csv
      seed: $seed
      set: {hardening.examples: 150}
  control:
    command: natadv harden
    options: {<<: *tuning, data: $data/dynahate/dynahate.csv.gz}
