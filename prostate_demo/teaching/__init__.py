"""Teaching cases, class rooms and reader scoring, independent of Streamlit."""
