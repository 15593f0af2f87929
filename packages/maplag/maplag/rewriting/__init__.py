"""MA-PLAG's steps: sentences, phrases, fills, guards, the label filter and quotas."""
