# Wordings for edits of NLI pairs. Model-written.

# States that exclude each other, and that each follow "is" in the same way.
opposites: [
  [outside, inside], [outdoors, indoors], [asleep, awake], [wet, dry], [empty, full], [open, closed], [alive, dead],
  [young, old], [happy, sad], [hot, cold], [warm, cold], [clean, dirty], [sitting, standing], [quiet, loud],
  [small, large], [short, tall], [rich, poor], [present, absent], [public, private], [legal, illegal],
  [possible, impossible], [awake, sleeping], [dressed, naked], [safe, dangerous],
  [early, late], [cheap, expensive], [above, below], [before, after], [upstairs, downstairs],
]

# Sentences that hold a statement, under what they imply about it.
frames:
  entailment:
    a fact that someone missed: ["Nobody noticed that {}.", "My sister has no idea that {}.", "The reporter forgot to mention that {}."]
    a fact put as a double negative: ["It is no secret that {}.", "No one can deny that {}.", "There is no doubt that {}."]
    a feeling about a fact: ["I hate the fact that {}.", "It is a pity that {}.", "We were not surprised to see that {}."]
  neutral:
    an open question: ["Nobody knows whether {}.", "A neighbor asked whether {}.", "I can't tell if {}."]
    a hope or a guess: ["We hope that {}.", "There is a rumor that {}.", "My best guess is that {}."]
    a condition: ["Call me if {}.", "We will stay home unless {}.", "If {}, we should take a photo."]
  contradiction:
    a false belief: ["My brother wrongly believes that {}.", "The report that {} turned out to be false.", "It is a myth that {}."]
    a lie: ["He lied when he said that {}.", "They are only pretending that {}.", "She made up the story that {}."]
