"""The paper's generator: a small language model, tuned to write a text from keys and a label."""
