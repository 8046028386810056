"""The slice viewer: its server side, and its JavaScript in `frontend/`."""
