"""Quality control of a scan: refusals, corrections and flags. See docs/quality-control.md."""
