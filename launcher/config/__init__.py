"""What a person has configured: the settings, the rules for hosts, and where secrets come from."""
