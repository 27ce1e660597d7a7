"""The built-in kernels' declarations. A module here adds its own by listing them in `KERNELS`."""
