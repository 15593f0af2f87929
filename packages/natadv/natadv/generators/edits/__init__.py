"""Small edits of NLI pairs, whose effect on the label is known."""
