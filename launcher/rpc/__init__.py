"""The wire: JSON-RPC on a socket, how verbs are declared, and who may call them."""
