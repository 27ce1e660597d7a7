"""The row schema, the store, other tools' results, and comparing them."""
