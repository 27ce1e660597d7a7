"""Why a kernel costs what it does, as data and as text."""
