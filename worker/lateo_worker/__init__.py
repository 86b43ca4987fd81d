"""Celery workers, which claim jobs from the database and run them."""
