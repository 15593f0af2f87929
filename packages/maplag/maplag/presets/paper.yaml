# MA-PLAG to the letter: free fills, a fine-tuned RoBERTa filter, and no guards. It takes many hours on a CPU.
precision: fp32
consistency: 0
rewriter: synonym
sentences: {model: google-bert/bert-base-uncased, share: 0.2}
phrases: {anchored: false, keep_spelling: false, keep_quotations: false}
infill: {fills: 10, beams: 10, top_k: 50, longer: 3, shorter: null, within: null, context: null}
guards: {enabled: false, level: false}
filter: {model: FacebookAI/roberta-base, fit: finetune, reject: always, delta: 1}
