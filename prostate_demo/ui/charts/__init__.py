"""Charts and diagrams: SVG drawn by `frontend/`, and Plotly for the 3D surface."""
