"""One module per command. `natadv.api` checks the input, then hands over to these."""
