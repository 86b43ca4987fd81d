"""The EM driver: iteration, stopping, acceleration, restarts and errors. It knows no model."""
