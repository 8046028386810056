"""The model card's generated sections, which the app also shows."""
