"""One module per command. `maplag.api` checks the input, then hands over to these."""
