"""How the console reaches its supervisor."""

from dataclasses import dataclass

from starlette.requests import Request

from launcher.client import Client


@dataclass(frozen=True)
class Instance:
    config: str
    read_only: bool

    @staticmethod
    def of(request: Request) -> "Instance":
        instance: Instance = request.app.state.instance
        return instance

    def connect(self, project: str | None = None) -> Client:
        """A connection for one request. An open tab must not bring back a supervisor that was shut down."""
        client = Client(self.config, autostart=False)
        try:
            client.configure(project=project, read_only=self.read_only)
        except BaseException:
            client.close()
            raise
        return client
