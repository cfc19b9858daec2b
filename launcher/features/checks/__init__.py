"""A project's check and its tests, the results that they give, and the verbs that run them."""
