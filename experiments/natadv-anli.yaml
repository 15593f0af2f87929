# The NLI target on ANLI's test rounds, before and after tuning on the IG failures of natadv-nli.yaml.
# `harden` leaves out the test rows whose premise a failure has.
steps:
  generate:
    command: natadv generate
    options:
      config: anli
      judge: [MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli, MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli]
      data: [$data/anli, $data/snli/train_sample.csv]
      count: 1500
  harden:
    command: natadv harden
    options:
      config: anli
      data: $generate/failures.jsonl
      replay: $data/snli/train_sample.csv
      test: [$data/anli/R1/test.jsonl, $data/anli/R2/test.jsonl, $data/anli/R3/test.jsonl]
      set: {hardening.examples: 150}
