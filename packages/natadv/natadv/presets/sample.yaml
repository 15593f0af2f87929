# Goes under your settings when no data is given.
target: distilbert/distilbert-base-uncased-finetuned-sst-2-english
