"""fsspec's own tests of a file system, over local files and over memory."""

import posixpath
import uuid

import fsspec
import pytest
from fsspec.tests import abstract
from helpers import KEY


class Fixtures(abstract.AbstractFixtures):
    @pytest.fixture(params=["file", "memory"])
    def protocol(self, request):
        return request.param

    @pytest.fixture
    def fs(self, protocol):
        options = {"auto_mkdir": True} if protocol == "file" else {}
        return fsspec.filesystem(
            "bestiary", target_protocol=protocol, target_options=options, key=KEY
        )

    @pytest.fixture
    def fs_path(self, protocol, tmp_path_factory):
        return str(tmp_path_factory.mktemp("fs")) if protocol == "file" else f"/{uuid.uuid4()}"

    @pytest.fixture
    def fs_join(self):
        return posixpath.join


class TestCopy(abstract.AbstractCopyTests, Fixtures):
    pass


class TestGet(abstract.AbstractGetTests, Fixtures):
    pass


class TestOpen(abstract.AbstractOpenTests, Fixtures):
    pass


class TestPipe(abstract.AbstractPipeTests, Fixtures):
    pass


class TestPut(abstract.AbstractPutTests, Fixtures):
    pass
