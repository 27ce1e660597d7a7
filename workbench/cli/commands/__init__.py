"""One module per command. Each has a function `command`, and imports the package only when that runs."""
