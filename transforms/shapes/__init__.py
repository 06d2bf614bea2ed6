"""Reads a record whose layout nobody declared: finds the conversation in it by its shape."""
