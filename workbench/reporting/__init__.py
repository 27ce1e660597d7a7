"""Running notebooks with papermill, and exporting them as offline pages."""
