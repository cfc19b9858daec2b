"""The long-lived process: serves the socket, and keeps each thread's runs coming."""
