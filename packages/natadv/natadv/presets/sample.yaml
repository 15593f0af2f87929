# Goes under your settings when no data is given.
target: distilbert/distilbert-base-uncased-finetuned-sst-2-english
count: 100
generator:
  training: {epochs: 4, batch_size: 8, learning_rate: 2.0e-4}
