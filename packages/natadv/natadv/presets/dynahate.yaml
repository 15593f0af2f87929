# DynaHate as published, against toxic-bert; it also reads HateCheck.
target: unitary/toxic-bert
label_map: {hate: toxic, hateful: toxic}
probe:
  round: "1"
judging:  # slow to fit, but the frozen encoder falls short of 90% on these texts
  text_judges: [words, tuned]
hardening:  # toxic-bert learnt other labels, so it has far to move
  training: {epochs: 4, learning_rate: 6.0e-5}
  mentions: 2
