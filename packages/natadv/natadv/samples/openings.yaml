# Ways to begin a text that call for negation, contrast, a wish, a question or a change over time.
# Classifiers that read words and not their grammar tend to fail on these. Model-written.
texts: [
  I couldn't, You can't, You won't, I never, I'll never, We never, They never, I can't, I don't, I didn't, I won't,
  No one, Nothing, No more, No need, Not a, Not once, There's no, There isn't, Never, Don't, It doesn't, It didn't,
  I wish, If only, If you, Unless, I hope, It would, It could, I'd rather, I should have, I almost,
  I used to, It used to, I thought, I was worried, I expected, I was told, I've had, "Finally,", Even after, Despite,
  Why, Who, How can, What, Where else, The only, At least, Too bad, So much for, It's hard to, I can't believe,
  Save, Forget, Other, Anything, They still, They saved, They fixed, I miss,
]
pairs: [
  No one, Nobody, Not all, None of, There is no, There are no, There is, There are, It is not, It is, Someone, Some,
  At least, More than, Fewer than, Exactly, Only, All, Everyone, Both, Neither, Two, Before, After, If,
]
