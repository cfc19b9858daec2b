"""The host: the supervisor and its clients. The public Python surface is `launcher.client`."""

__version__ = "0.3.0"
