"""Recipes, training examples and the one loop that every network uses."""
