"""`python -m prostate_demo`, which is also how torchrun starts it."""

from prostate_demo.cli.main import main

main()
