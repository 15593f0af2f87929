# Goes under your settings when no data is given. The sample is too small to fit or calibrate a judge on.
target: distilbert/distilbert-base-uncased-finetuned-sst-2-english
judge: facebook/bart-large-mnli
count: 100
judging:
  threshold: 0.9
  template: "This review is {label}."
generator:
  training: {epochs: 4, batch_size: 8, learning_rate: 2.0e-4}
