"""How good a scorer is: agreement, fairness, gaming and attacks."""
