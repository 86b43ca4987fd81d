"""The EM driver: iteration, stopping, acceleration, restarts, information and bootstrap. It knows no model."""
