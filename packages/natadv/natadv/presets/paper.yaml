# NaturalAdversaries to the letter; add it after `dynahate` or `anli`. It takes many hours on a CPU.
precision: fp32
relearn_after: null
explain: {both_texts: true, settle: false, steps: 50, samples: 2000, features: 20}
probe: {rows: null, seeds: null, longest: null, ig_steps: 50, lime_samples: 2000, mistakes: false}
generator:
  kind: tuned
  model: openai-community/gpt2
  layers: null
  training: {epochs: 10, learning_rate: 2.0e-4, batch_size: 16, patience: 1}
decoding:
  {opposites: true, familiar: 0, top_k: 10, temperature: 1, guidance: 0, plausible: 0, variety: 0, repeats: true,
   tokens: 150, pair_tokens: 500, pair_beams: 10}
hardening: {replay: 0, mentions: 0}
