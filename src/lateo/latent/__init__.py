"""What mixtures and hidden Markov models share: emission families, their priors, inputs and result tables."""
