"""Every patch to torch and transformers. The `accelerate` setting turns them all off.

| Module | Patch |
|---|---|
| `layers` | Applies the others to a model as it is loaded, and fuses GPT-2's activation |
| `linear` | Packed and int8 weights for frozen linear layers |
| `deberta` | Only the relative distances that a batch has |
| `masked` | Only the masked positions reach the vocabulary |
"""
