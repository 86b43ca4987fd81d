"""What the API and the workers share: the database, the file store and the doorbell."""
