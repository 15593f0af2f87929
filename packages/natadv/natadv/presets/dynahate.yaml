# DynaHate as published, against toxic-bert; it also reads HateCheck.
target: unitary/toxic-bert
label_map: {hate: toxic, hateful: toxic}
probe:
  round: "1"
