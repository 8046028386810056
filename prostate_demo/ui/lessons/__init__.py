"""Widgets that the Home, Lessons and Class pages share."""
