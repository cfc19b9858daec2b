"""The APIs of GitHub, Gitea and Vikunja. Nothing here uses the database."""
