import pytest


@pytest.fixture
def project(mosaic, repo):
    def configure(check="true", **land):
        mosaic.configure(projects={"app": {"repo": str(repo), "check": check, "land": land}})

    configure()
    return configure
