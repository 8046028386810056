"""The weights directory: its manifest, network loading, and the Hugging Face Hub."""
