"""A sandbox's model requests: checked, given their key, sent on and metered."""
