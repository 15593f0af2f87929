"""An instruction model writes a text of one label around a word that suggests another."""
