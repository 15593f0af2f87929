# DynaHate as published, against toxic-bert; it also reads HateCheck.
target: unitary/toxic-bert
label_map: {hate: toxic, hateful: toxic}
probe:
  round: "1"
hardening:
  training: {learning_rate: 1.0e-4}
