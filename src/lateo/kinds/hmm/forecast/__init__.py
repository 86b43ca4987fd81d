"""What a fitted chain says of the steps to come."""
