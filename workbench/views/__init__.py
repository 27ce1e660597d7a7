"""Charts, tables and widgets."""
