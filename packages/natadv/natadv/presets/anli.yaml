# ANLI as published: pass its folder, which holds R1, R2 and R3.
target: cross-encoder/nli-deberta-v3-small
files: "R[123]/*.jsonl"
probe:
  round: "3"
  rows: 1100
  longest: 70
  lime_samples: 32
generator:
  training: {epochs: 2}
judging:
  rows: 2000
hardening:
  training: {learning_rate: 5.0e-6}
