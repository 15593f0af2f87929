# ANLI as published: pass its folder, which holds R1, R2 and R3.
target: cross-encoder/nli-deberta-v3-small
files: "R[123]/*.jsonl"
relearn_after: 300
probe:
  round: "3"
  rows: 1100
  longest: 70
  lime_samples: 32
generator:  # slower than the default, and better at reading a long premise
  model: HuggingFaceTB/SmolLM2-135M
  layers: 15
  training: {epochs: 2, learning_rate: 6.0e-4}
judging:
  rows: 3200
  minutes: 20
hardening:
  training: {learning_rate: 5.0e-6}
