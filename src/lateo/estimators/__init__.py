"""Mixtures and hidden Markov models as scikit-learn estimators, which need scikit-learn to be installed."""

from lateo.estimators.hidden_markov import HiddenMarkov
from lateo.estimators.mixture import Mixture

__all__ = ["HiddenMarkov", "Mixture"]
