"""What takes over the terminal or draws in it: the chat, the dashboard, the spinner and the relays."""
