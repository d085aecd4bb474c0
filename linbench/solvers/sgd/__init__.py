"""Minibatch descent on any objective."""
