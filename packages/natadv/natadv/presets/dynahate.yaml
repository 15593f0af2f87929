# DynaHate as published, against toxic-bert; it also reads HateCheck.
target: unitary/toxic-bert
label_map: {hate: toxic, hateful: toxic}
probe:
  round: "1"
hardening:  # toxic-bert learnt other labels, so it has far to move
  training: {epochs: 4, learning_rate: 6.0e-5}
  mentions: 2
